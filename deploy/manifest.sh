#!/bin/sh
# Prints the plain manifest: the chart's defaults, less what needs the Prometheus Operator or Grafana.
set -eu
echo "# Generated from the chart by deploy/manifest.sh. Set the image before you apply it."
helm template gpu-datapath-exporter "$(dirname "$0")/helm/gpu-datapath-exporter" --namespace gpu-operator \
	--set serviceMonitor.enabled=false,prometheusRule.enabled=false,dashboards.enabled=false \
	--set-json 'podAnnotations={"prometheus.io/scrape":"true","prometheus.io/port":"10075"}'
