# Alert rules, for the chart and for plain Prometheus 2.42 or later. Targets
# need the job name gpu-datapath-exporter and a node label.
#
# Each rule keeps only labels that outlive a pod, and keep_firing_for bridges
# the gap between two pods. The drill label is kept throughout.
groups:
  - name: gpu-datapath
    rules:
      # gpu_datapath:trouble has one series for each thing that is wrong, by kind.
      # A GPU that is corrupt or lost is not reported again for what follows from that.
      - record: gpu_datapath:trouble
        labels: {kind: corruption}
        expr: max by (node, drill, gpu, UUID) (gpu_datapath_corruption_latched) == 1
      - record: gpu_datapath:trouble
        labels: {kind: lost}
        expr: |
          count by (node, drill, gpu, UUID, pci_bus_id) (gpu_datapath_gpu_present == 0)
          or on (node, drill)
          count by (node, drill) (gpu_datapath_gpus_found < gpu_datapath_gpus_expected)

      - record: gpu_datapath:bad_verdict
        expr: |
          max by (node, drill, gpu, UUID, peer_gpu, peer_UUID, probe, status, reason) (gpu_datapath_probe_status{status!="pass"})
          unless on (node, drill, UUID) gpu_datapath:trouble{kind=~"corruption|lost", UUID!=""}
          unless on (node, drill, peer_UUID)
            label_replace(gpu_datapath:trouble{kind=~"corruption|lost", UUID!=""}, "peer_UUID", "$1", "UUID", "(.+)")
      # A GPU with the same bad status towards or from every one of two or more peers.
      - record: gpu_datapath:bad_with_all_peers
        expr: |
          count by (node, drill, UUID, status) (
            max by (node, drill, UUID, peer_UUID, status) (
              gpu_datapath:bad_verdict{probe="peer_copy", peer_UUID!=""}
              or
              label_replace(label_replace(label_replace(gpu_datapath:bad_verdict{probe="peer_copy", peer_UUID!=""},
                "source", "$1", "UUID", "(.+)"), "UUID", "$1", "peer_UUID", "(.+)"), "peer_UUID", "$1", "source", "(.+)")
            )
          )
          == on (node, drill, UUID) group_left (gpu)
          topk by (node, drill, UUID) (1,
            count by (node, drill, gpu, UUID) (
              max by (node, drill, gpu, UUID, peer_UUID) (gpu_datapath_probe_success{probe="peer_copy", peer_UUID!=""})
            ) >= 2
          )
      # Such a GPU stands in for its pairs.
      - record: gpu_datapath:finding
        expr: |
          gpu_datapath:bad_verdict{peer_UUID=""}
          or (
            gpu_datapath:bad_verdict{peer_UUID!=""}
            unless on (node, drill, UUID, status) gpu_datapath:bad_with_all_peers
            unless on (node, drill, peer_UUID, status) label_replace(gpu_datapath:bad_with_all_peers, "peer_UUID", "$1", "UUID", "(.+)")
          )
          or label_replace(label_replace(gpu_datapath:bad_with_all_peers, "probe", "peer_copy", "", ""), "reason", "all_pairs", "", "")

      - record: gpu_datapath:trouble
        labels: {kind: failure}
        expr: max without (status) (gpu_datapath:finding{status="fail"})
      - record: gpu_datapath:trouble
        labels: {kind: hang}
        expr: |
          max without (status) (gpu_datapath:finding{status="timeout"})
          or max by (node, drill, reason) (gpu_datapath_driver_error{reason="driver_hung"})
      - record: gpu_datapath:trouble
        labels: {kind: degraded}
        expr: max without (status) (gpu_datapath:finding{status="degraded"})
      - record: gpu_datapath:trouble
        labels: {kind: driver}
        expr: |
          max by (node, drill, reason) (gpu_datapath_driver_error{reason!="driver_hung"})
          or on (node, drill) max by (node, drill, gpu, UUID, reason) (gpu_datapath:finding{status="error", peer_UUID="", reason!="all_pairs"})
          or on (node, drill) max by (node, drill, probe) (gpu_datapath:finding{status="error"})
      - record: gpu_datapath:trouble
        labels: {kind: kubelet}
        expr: max by (node, drill) (gpu_datapath_pod_resources_up) == 0
      - record: gpu_datapath:trouble
        labels: {kind: state}
        expr: max by (node, drill, reason) (gpu_datapath_state_error)
      # A target that is down has no drill label, so that comes from its last series.
      - record: gpu_datapath:trouble
        labels: {kind: exporter_down}
        expr: |
          (max by (node) (up{job="gpu-datapath-exporter"}) == 0)
            * on (node) group_left (drill)
            topk by (node) (1, max by (node, drill) (max_over_time(gpu_datapath_last_survey_timestamp_seconds[1h])))
          or on (node) (max by (node) (up{job="gpu-datapath-exporter"}) == 0)
      # A GPU that a job has just left is not late yet.
      - record: gpu_datapath:trouble
        labels: {kind: unverified}
        expr: |
          (max by (node, drill, gpu, UUID) (min_over_time(gpu_datapath_gpu_free[3m]) and gpu_datapath_gpu_free) == 1)
          unless on (node, drill, UUID) (
            time() - max by (node, drill, UUID) (gpu_datapath_gpu_last_verified_timestamp_seconds)
            < on (node, drill) group_left 3 * max by (node, drill) (gpu_datapath_interval_seconds) + 60
          )
          unless on (node, drill, UUID) gpu_datapath:trouble{kind=~"corruption|failure|hang|driver"}

      # The best of the last three measurements is slow only if all three were,
      # however long a busy GPU has held the gauge at one value.
      - record: gpu_datapath:recent_bandwidth
        expr: max by (node, drill, gpu, UUID, path) (gpu_datapath_bandwidth_recent_best_bytes_per_second)
      - record: gpu_datapath:recent_share_of_limit
        expr: |
          gpu_datapath:recent_bandwidth
          / on (node, drill, UUID, path) group_left max by (node, drill, UUID, path) (gpu_datapath_bandwidth_limit_bytes_per_second)
          * on (node, drill, UUID) group_left (model) topk by (node, drill, UUID) (1, gpu_datapath_gpu_info)
      - record: gpu_datapath:trouble
        labels: {kind: regression}
        expr: |
          gpu_datapath:recent_bandwidth / on (drill, UUID, node, path) group_left last_over_time(gpu_datapath:usual_bandwidth[3h]) < 0.8
          unless on (node, drill, UUID) gpu_datapath:trouble{kind="degraded"}
      # Sound hosts differ by a quarter, so this threshold is lower.
      - record: gpu_datapath:trouble
        labels: {kind: outlier}
        expr: |
          gpu_datapath:recent_share_of_limit / on (drill, model, path) group_left () (
            quantile by (drill, model, path) (0.5, gpu_datapath:recent_share_of_limit)
            and count by (drill, model, path) (gpu_datapath:recent_share_of_limit) >= 4
          ) < 0.7
          unless on (node, drill, UUID) gpu_datapath:trouble{kind=~"degraded|regression"}

      # For the fleet dashboard, which would otherwise read a day of every GPU's samples.
      - record: gpu_datapath:verified_in_last_hour
        expr: |
          sum by (drill) (time() - max by (node, drill, UUID) (gpu_datapath_gpu_last_verified_timestamp_seconds) < bool 3600)
          / count by (drill) (max by (node, drill, UUID) (gpu_datapath_gpu_present))

      # One kind of trouble on five nodes or more, and over a fifth of the fleet, has a common cause.
      - record: gpu_datapath:fleet_trouble
        expr: |
          count by (drill, kind) (count by (drill, kind, node) (gpu_datapath:trouble)) >= 5
          > on (drill) group_left
          0.2 * count by (drill) (count by (drill, node) (gpu_datapath_build_info or gpu_datapath:trouble{kind="exporter_down"}))

      - alert: GPUDatapathFleetWide
        expr: gpu_datapath:fleet_trouble{kind=~"corruption|lost|failure|hang"}
        for: 1m
        keep_firing_for: 10m
        labels: {severity: critical}
        annotations: &fleet-wide
          summary: Many nodes have the same trouble.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ $value }} nodes have trouble of kind {{ $labels.kind }}. Their own alerts of that kind are held back.
          runbook_url: docs/alerts.md#gpudatapathfleetwide
      # The other kinds are normal for some minutes while a fleet boots or is upgraded.
      - alert: GPUDatapathFleetWide
        expr: gpu_datapath:fleet_trouble{kind!~"corruption|lost|failure|hang"}
        for: 15m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations: *fleet-wide
      # Nodes probe at different moments. Two minutes let a common fault reach a fifth of them before any pages alone.
      - alert: GPUDatapathCorruption
        expr: gpu_datapath:trouble{kind="corruption"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 2m
        keep_firing_for: 10m
        labels: {severity: critical}
        annotations:
          summary: A GPU has returned wrong data.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}GPU {{ $labels.gpu }} ({{ $labels.UUID }}) on {{ $labels.node }} returned wrong data. This stays latched until someone clears it.
          runbook_url: docs/alerts.md#gpudatapathcorruption
      - alert: GPUDatapathGPULost
        expr: gpu_datapath:trouble{kind="lost"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 2m
        keep_firing_for: 10m
        labels: {severity: critical}
        annotations:
          summary: A GPU has gone from its node.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ if $labels.UUID }}GPU {{ $labels.gpu }} ({{ $labels.UUID }}) at {{ $labels.pci_bus_id }} on {{ $labels.node }} does not answer.{{ else }}{{ $labels.node }} has fewer GPUs than it should.{{ end }}
          runbook_url: docs/alerts.md#gpudatapathgpulost
      - alert: GPUDatapathProbeFailed
        expr: gpu_datapath:trouble{kind="failure"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 2m
        keep_firing_for: 10m
        labels: {severity: critical}
        annotations:
          summary: A GPU faulted in a probe.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ $labels.probe }} failed on GPU {{ $labels.gpu }}{{ with $labels.peer_gpu }} towards GPU {{ . }}{{ end }} of {{ $labels.node }}: {{ $labels.reason }}.
          runbook_url: docs/alerts.md#gpudatapathprobefailed
      - alert: GPUDatapathHang
        expr: gpu_datapath:trouble{kind="hang"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 2m
        keep_firing_for: 10m
        labels: {severity: critical}
        annotations:
          summary: A GPU or its driver does not answer.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ if $labels.UUID }}{{ $labels.probe }} on GPU {{ $labels.gpu }}{{ with $labels.peer_gpu }} towards GPU {{ . }}{{ end }}{{ else }}The driver{{ end }} of {{ $labels.node }} did not answer in time.
          runbook_url: docs/alerts.md#gpudatapathhang
      - alert: GPUDatapathDegraded
        expr: gpu_datapath:trouble{kind="degraded"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: A GPU's link or memory is slow.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ $labels.probe }} on GPU {{ $labels.gpu }}{{ with $labels.peer_gpu }} towards GPU {{ . }}{{ end }} of {{ $labels.node }} is degraded: {{ $labels.reason }}.
          runbook_url: docs/alerts.md#gpudatapathdegraded
      - alert: GPUDatapathBandwidthRegression
        expr: gpu_datapath:trouble{kind="regression"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 5m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: A path is slower than it used to be.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ $labels.path }} on GPU {{ $labels.gpu }} of {{ $labels.node }} has been at {{ $value | humanizePercentage }} of its usual rate, or less, three times in a row.
          runbook_url: docs/alerts.md#gpudatapathbandwidthregression
      - alert: GPUDatapathBandwidthOutlier
        expr: gpu_datapath:trouble{kind="outlier"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 5m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: A path is slower than on like GPUs.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ $labels.path }} on GPU {{ $labels.gpu }} of {{ $labels.node }} has been at {{ $value | humanizePercentage }} of its model's median, or less, three times in a row.
          runbook_url: docs/alerts.md#gpudatapathbandwidthoutlier
      - alert: GPUDatapathNotVerified
        expr: gpu_datapath:trouble{kind="unverified"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 15m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: A free GPU is not being verified.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}GPU {{ $labels.gpu }} of {{ $labels.node }} is free, and no probe has passed on it for three intervals.
          runbook_url: docs/alerts.md#gpudatapathnotverified
      - alert: GPUDatapathDriverTrouble
        expr: gpu_datapath:trouble{kind="driver"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 15m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: GPUs cannot be tested.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}{{ with $labels.gpu }}GPU {{ . }} of {{ end }}{{ $labels.node }} cannot be tested: {{ or $labels.reason $labels.probe }}. This is no hardware verdict.
          runbook_url: docs/alerts.md#gpudatapathdrivertrouble
      - alert: GPUDatapathKubeletTrouble
        expr: gpu_datapath:trouble{kind="kubelet"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 15m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet does not say which GPUs are allocated.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}All GPUs of {{ $labels.node }} count as busy, and are not probed.
          runbook_url: docs/alerts.md#gpudatapathkubelettrouble
      - alert: GPUDatapathStateTrouble
        expr: gpu_datapath:trouble{kind="state"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 15m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node cannot keep its verdicts.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}The state file on {{ $labels.node }} is {{ $labels.reason }}.
          runbook_url: docs/alerts.md#gpudatapathstatetrouble
      - alert: GPUDatapathExporterDown
        expr: gpu_datapath:trouble{kind="exporter_down"} unless on (drill, kind) gpu_datapath:fleet_trouble
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: An exporter does not answer.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}Nothing verifies the GPUs of {{ $labels.node }}.
          runbook_url: docs/alerts.md#gpudatapathexporterdown
      - alert: GPUDatapathNoTargets
        expr: absent(up{job="gpu-datapath-exporter"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Prometheus scrapes no exporter.
          description: >-
            These rules are loaded, and no target has the job name gpu-datapath-exporter.
          runbook_url: docs/alerts.md#gpudatapathnotargets
      - alert: GPUDatapathPaused
        expr: max by (node, drill) (gpu_datapath_paused) == 1
        for: 6h
        keep_firing_for: 10m
        labels: {severity: info}
        annotations:
          summary: A node has been paused for hours.
          description: >-
            {{ if $labels.drill }}Drill: {{ end }}The pause file on {{ $labels.node }} still exists, so its GPUs are not probed.
          runbook_url: docs/alerts.md#gpudatapathpaused

  # A week of hourly samples is cheap to read, where a week of scrapes is not.
  - name: gpu-datapath-history
    interval: 1h
    rules:
      - record: gpu_datapath:hourly_bandwidth
        expr: max without (gpu) (gpu_datapath:recent_bandwidth)
      - record: gpu_datapath:usual_bandwidth
        expr: quantile_over_time(0.5, gpu_datapath:hourly_bandwidth[7d])
