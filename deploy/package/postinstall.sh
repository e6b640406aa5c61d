#!/bin/sh
set -e
systemd-sysusers ${DPKG_ROOT:+--root="$DPKG_ROOT"} gpu-datapath-exporter.conf
# Starting is left to the operator; an upgrade restarts what runs.
if [ -d "${DPKG_ROOT:-}/run/systemd/system" ]; then
	systemctl daemon-reload
	systemctl try-restart gpu-datapath-exporter.service
fi
