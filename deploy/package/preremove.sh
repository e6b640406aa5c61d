#!/bin/sh
set -e
# For a removal, as against an upgrade, dpkg passes "remove" and rpm 0. The state folder stays.
if [ -d "${DPKG_ROOT:-}/run/systemd/system" ] && { [ "$1" = remove ] || [ "$1" = 0 ]; }; then
	systemctl disable --now gpu-datapath-exporter.service
fi
