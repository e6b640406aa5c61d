# A plain Prometheus that scrapes exporters and evaluates their rules.
global:
  scrape_interval: 30s
  evaluation_interval: 1m
rule_files: [rules.yaml]
scrape_configs:
  - job_name: gpu-datapath-exporter
    static_configs:
      - targets: ["localhost:10075"]
    relabel_configs:
      - source_labels: [__address__]
        regex: (.+):\d+
        target_label: node
