# Each check lists every alert that fires at that minute, so it also says which do not.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: healthy, and busy for longer than any threshold
    interval: 1m
    input_series:
      - &target {series: 'up{job="gpu-datapath-exporter",node="a"}', values: 1x400}
      - {series: 'gpu_datapath_interval_seconds{node="a"}', values: 300x400}
      - {series: 'gpu_datapath_gpu_free{node="a",gpu="0",UUID="G0"}', values: 1x400}
      - {series: 'gpu_datapath_gpu_last_verified_timestamp_seconds{node="a",gpu="0",UUID="G0"}', values: 0+60x400}
      - {series: 'gpu_datapath_gpu_free{node="a",gpu="1",UUID="G1"}', values: 0x400}
      - {series: 'gpu_datapath_probe_skipped{node="a",gpu="1",UUID="G1",reason="busy"}', values: 1x400}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="vadd",status="pass",reason=""}', values: 1x400}
      - {series: 'gpu_datapath_corruption_latched{node="a",gpu="0",UUID="G0"}', values: 0x400}
      - {series: 'gpu_datapath_gpu_present{node="a",gpu="0",UUID="G0"}', values: 1x400}
      - {series: 'gpu_datapath_pod_resources_up{node="a"}', values: 1x400}
      - {series: 'gpu_datapath_paused{node="a"}', values: 0x400}
      - {series: 'gpu_datapath_gpus_found{node="a"}', values: 2x400}
      - {series: 'gpu_datapath_gpus_expected{node="a"}', values: 2x400}
    promql_expr_test:
      - expr: &firing count by (alertname, node, gpu, peer_gpu, drill) (ALERTS{alertstate="firing"})
        eval_time: 390m
      - expr: gpu_datapath:verified_in_last_hour
        eval_time: 390m
        exp_samples: [{value: 1, labels: 'gpu_datapath:verified_in_last_hour'}]

  - name: corruption survives a change of pod, hides its consequences, and ends with clear
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_corruption_latched{node="a",gpu="1",UUID="G1",pod="old"}', values: 0 1x9 stale}
      - {series: 'gpu_datapath_corruption_latched{node="a",gpu="1",UUID="G1",pod="new"}', values: _x15 1x10 0x30}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="1",UUID="G1",probe="vadd",status="fail",reason="mismatch"}', values: _ 1x9 stale}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="peer_copy",status="fail",reason="mismatch",peer_gpu="1",peer_UUID="G1"}', values: _ 1x9 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathCorruption",node="a",gpu="1"}'}
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathCorruption",node="a",gpu="1"}'}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathCorruption",node="a",gpu="1"}'}
      - expr: *firing
        eval_time: 40m

  - name: drills stay drills
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_corruption_latched{node="a",gpu="0",UUID="G0",drill="true"}', values: 1x60}
      - {series: 'up{job="gpu-datapath-exporter",node="b"}', values: 1x4 0x60}
      - {series: 'gpu_datapath_last_survey_timestamp_seconds{node="b",drill="true"}', values: 1x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathCorruption",node="a",gpu="0",drill="true"}'}
          - {value: 1, labels: '{alertname="GPUDatapathExporterDown",node="b",drill="true"}'}

  - name: a lost GPU, and a node that has too few
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_gpu_present{node="a",gpu="3",UUID="G3"}', values: 1 0x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="3",UUID="G3",probe="vadd",status="fail",reason="gpu_lost"}', values: _ 1x60}
      - {series: 'gpu_datapath_gpus_found{node="a"}', values: 8 7x60}
      - {series: 'gpu_datapath_gpus_expected{node="a"}', values: 8x60}
      - {series: 'gpu_datapath_gpus_found{node="b"}', values: 7x60}
      - {series: 'gpu_datapath_gpus_expected{node="b"}', values: 8x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathGPULost",node="a",gpu="3"}'}
          - {value: 1, labels: '{alertname="GPUDatapathGPULost",node="b"}'}

  - name: failures and hangs
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="memory",status="fail",reason="ecc_error"}', values: 1x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="1",UUID="G1",probe="vadd",status="timeout",reason="deadline"}', values: 1x60}
      - {series: 'gpu_datapath_driver_error{node="b",reason="driver_hung"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathProbeFailed",node="a",gpu="0"}'}
          - {value: 1, labels: '{alertname="GPUDatapathHang",node="a",gpu="1"}'}
          - {value: 1, labels: '{alertname="GPUDatapathHang",node="b"}'}

  - name: one bad pair is named as a pair, and a GPU that fails all its pairs as that GPU
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_probe_success{node="a",gpu="0",UUID="G0",probe="peer_copy",peer_gpu="1",peer_UUID="G1"}', values: 0x60}
      - {series: 'gpu_datapath_probe_success{node="a",gpu="0",UUID="G0",probe="peer_copy",peer_gpu="2",peer_UUID="G2"}', values: 0x60}
      - {series: 'gpu_datapath_probe_success{node="a",gpu="1",UUID="G1",probe="peer_copy",peer_gpu="0",peer_UUID="G0"}', values: 0x60}
      - {series: 'gpu_datapath_probe_success{node="a",gpu="1",UUID="G1",probe="peer_copy",peer_gpu="2",peer_UUID="G2"}', values: 0x60}
      - {series: 'gpu_datapath_probe_success{node="a",gpu="2",UUID="G2",probe="peer_copy",peer_gpu="0",peer_UUID="G0"}', values: 0x60}
      - {series: 'gpu_datapath_probe_success{node="a",gpu="2",UUID="G2",probe="peer_copy",peer_gpu="1",peer_UUID="G1"}', values: 0x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="peer_copy",status="fail",reason="nvlink_error",peer_gpu="2",peer_UUID="G2"}', values: 1x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="2",UUID="G2",probe="peer_copy",status="fail",reason="nvlink_error",peer_gpu="0",peer_UUID="G0"}', values: _x10 1x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="1",UUID="G1",probe="peer_copy",status="fail",reason="nvlink_error",peer_gpu="2",peer_UUID="G2"}', values: _x10 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathProbeFailed",node="a",gpu="0",peer_gpu="2"}'}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathProbeFailed",node="a",gpu="2"}'}

  - name: degraded for more than one round
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="host_link",status="degraded",reason="link_downtrained"}', values: 1x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="1",UUID="G1",probe="host_link",status="degraded",reason="slow"}', values: 1x6 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathDegraded",node="a",gpu="0"}'}

  - name: a regression needs the best of three to fall
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="0",UUID="G0",path="h2d"}', values: 55x60 40x30}
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="1",UUID="G1",path="h2d"}', values: 55x60 50x30}
      - {series: 'gpu_datapath_bandwidth_bytes_per_second{node="a",gpu="1",UUID="G1",path="h2d"}', values: 55x60 35x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 62m
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathBandwidthRegression",node="a",gpu="0"}'}

  - name: an outlier among like GPUs, where a slower slot and another model are none
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="0",UUID="G0",path="h2d"}', values: 55x30}
      - {series: 'gpu_datapath_bandwidth_limit_bytes_per_second{node="a",gpu="0",UUID="G0",path="h2d"}', values: 63x30}
      - {series: 'gpu_datapath_gpu_info{node="a",gpu="0",UUID="G0",model="H100"}', values: 1x30}
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="1",UUID="G1",path="h2d"}', values: 54x30}
      - {series: 'gpu_datapath_bandwidth_limit_bytes_per_second{node="a",gpu="1",UUID="G1",path="h2d"}', values: 63x30}
      - {series: 'gpu_datapath_gpu_info{node="a",gpu="1",UUID="G1",model="H100"}', values: 1x30}
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="2",UUID="G2",path="h2d"}', values: 27x30}
      - {series: 'gpu_datapath_bandwidth_limit_bytes_per_second{node="a",gpu="2",UUID="G2",path="h2d"}', values: 31x30}
      - {series: 'gpu_datapath_gpu_info{node="a",gpu="2",UUID="G2",model="H100"}', values: 1x30}
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="3",UUID="G3",path="h2d"}', values: 35x30}
      - {series: 'gpu_datapath_bandwidth_limit_bytes_per_second{node="a",gpu="3",UUID="G3",path="h2d"}', values: 63x30}
      - {series: 'gpu_datapath_gpu_info{node="a",gpu="3",UUID="G3",model="H100"}', values: 1x30}
      - {series: 'gpu_datapath_bandwidth_recent_best_bytes_per_second{node="a",gpu="4",UUID="G4",path="h2d"}', values: 10x30}
      - {series: 'gpu_datapath_bandwidth_limit_bytes_per_second{node="a",gpu="4",UUID="G4",path="h2d"}', values: 31x30}
      - {series: 'gpu_datapath_gpu_info{node="a",gpu="4",UUID="G4",model="L4"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathBandwidthOutlier",node="a",gpu="3"}'}

  - name: free and not verified
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_interval_seconds{node="a"}', values: 300x60}
      - {series: 'gpu_datapath_gpu_free{node="a",gpu="0",UUID="G0"}', values: 1x60}
      - {series: 'gpu_datapath_gpu_last_verified_timestamp_seconds{node="a",gpu="0",UUID="G0"}', values: 0x60}
      - {series: 'gpu_datapath_gpu_free{node="a",gpu="1",UUID="G1"}', values: 1x60}
      - {series: 'gpu_datapath_gpu_free{node="a",gpu="2",UUID="G2"}', values: 0x30 1x30}
      - {series: 'gpu_datapath_gpu_last_verified_timestamp_seconds{node="a",gpu="2",UUID="G2"}', values: 0x31 1920+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathNotVerified",node="a",gpu="1"}'}
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathNotVerified",node="a",gpu="0"}'}
          - {value: 1, labels: '{alertname="GPUDatapathNotVerified",node="a",gpu="1"}'}

  - name: trouble that is no hardware verdict
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="vadd",status="error",reason="fabric_not_ready"}', values: 1x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="memory",status="error",reason="fabric_not_ready"}', values: 1x60}
      - {series: 'gpu_datapath_driver_error{node="b",reason="no_driver"}', values: 1x60}
      - {series: 'gpu_datapath_pod_resources_up{node="c"}', values: 0x60}
      - {series: 'gpu_datapath_state_error{node="d",reason="damaged"}', values: 1x60}
      - {series: 'up{job="gpu-datapath-exporter",node="e"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathDriverTrouble",node="a",gpu="0"}'}
          - {value: 1, labels: '{alertname="GPUDatapathDriverTrouble",node="b"}'}
          - {value: 1, labels: '{alertname="GPUDatapathKubeletTrouble",node="c"}'}
          - {value: 1, labels: '{alertname="GPUDatapathStateTrouble",node="d"}'}
          - {value: 1, labels: '{alertname="GPUDatapathExporterDown",node="e"}'}

  - name: a fleet-wide fault pages once, and hides no other kind
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_corruption_latched{node="b",gpu="0",UUID="G0"}', values: 1x60}
      - {series: 'gpu_datapath_corruption_latched{node="c",gpu="0",UUID="G0"}', values: 1x60}
      - {series: 'gpu_datapath_corruption_latched{node="d",gpu="0",UUID="G0"}', values: 1x60}
      - {series: 'gpu_datapath_corruption_latched{node="e",gpu="0",UUID="G0"}', values: 0 1x60}
      - {series: 'gpu_datapath_corruption_latched{node="f",gpu="0",UUID="G0"}', values: 0 1x60}
      - {series: 'gpu_datapath_corruption_latched{node="g",gpu="0",UUID="G0"}', values: 0x4 1x60}
      - {series: 'gpu_datapath_build_info{node="a"}', values: 1x60}
      - {series: 'gpu_datapath_build_info{node="b"}', values: 1x60}
      - {series: 'gpu_datapath_build_info{node="c"}', values: 1x60}
      - {series: 'gpu_datapath_build_info{node="d"}', values: 1x60}
      - {series: 'gpu_datapath_build_info{node="e"}', values: 1x60}
      - {series: 'gpu_datapath_build_info{node="f"}', values: 1x60}
      - {series: 'gpu_datapath_build_info{node="g"}', values: 1x60}
      - {series: 'gpu_datapath_probe_status{node="a",gpu="0",UUID="G0",probe="vadd",status="timeout",reason="deadline"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathFleetWide"}'}
          - {value: 1, labels: '{alertname="GPUDatapathHang",node="a",gpu="0"}'}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathFleetWide"}'}
          - {value: 1, labels: '{alertname="GPUDatapathHang",node="a",gpu="0"}'}

  - name: a fleet that is slow to boot raises nothing, and one that stays down raises one alert
    interval: 1m
    input_series:
      - *target
      - {series: 'up{job="gpu-datapath-exporter",node="b"}', values: 0x60}
      - {series: 'up{job="gpu-datapath-exporter",node="c"}', values: 0x60}
      - {series: 'up{job="gpu-datapath-exporter",node="d"}', values: 0x60}
      - {series: 'up{job="gpu-datapath-exporter",node="e"}', values: 0x60}
      - {series: 'up{job="gpu-datapath-exporter",node="f"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathFleetWide"}'}

  - name: GPUs that are free for moments between jobs are not late
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_gpu_free{node="a",gpu="0",UUID="G0"}', values: 0x5 1 1 0x5}
    promql_expr_test:
      - expr: gpu_datapath:trouble
        eval_time: 7m

  - name: paused and forgotten
    interval: 1m
    input_series:
      - *target
      - {series: 'gpu_datapath_paused{node="a"}', values: 1x400}
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
      - expr: *firing
        eval_time: 390m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathPaused",node="a"}'}

  - name: no targets
    interval: 1m
    input_series:
      - {series: 'up{job="another"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="GPUDatapathNoTargets"}'}
