apiVersion: v2
name: gpu-datapath-exporter
description: Proves that every GPU datapath moves the right bytes, and exports the verdicts to Prometheus.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
