#!/bin/sh
set -e
systemd-sysusers gpu-datapath-exporter.conf
# Starting is left to the operator; an upgrade restarts what runs.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart gpu-datapath-exporter.service
fi
