# Every value that changes what the chart renders.
image: {repository: example/exporter, tag: 7}
imagePullSecrets: [{name: pull}]
fullnameOverride: everything
interval: 200ms
probes: [vadd, gdrcopy, bar]
busy: probe
expectGpus: 2
arguments: ["--pcie-link=gen4x16", "--log.format=json"]
gdrcopy: {enabled: true, hostLibrary: /usr/lib/libgdrapi.so.2}
gpuOperator: {nri: true, deployLabel: client}
nodeSelector: {pool: 1}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]
priorityClassName: system-node-critical
podAnnotations: {note: "a: {b}"}
podLabels: {team: true}
securityContext: {seLinuxOptions: {type: spc_t}}
extraEnv: [{name: GPU_DATAPATH_TIMEOUT, value: 1m}]
extraHostVolumes: [{name: driver, hostPath: /home/kubernetes/bin/nvidia}]
extraConfigMapVolumes: [{name: more, configMap: {name: more}}]
extraVolumeMounts: [{name: driver, mountPath: /usr/local/nvidia, readOnly: true}]
webConfigSecret: web
service: {address: ":9999", annotations: {a: b}}
serviceMonitor:
  additionalLabels: {release: monitoring}
  honorLabels: true
  scheme: https
  tlsConfig: {serverName: exporter}
  relabelings: [{action: labeldrop, regex: pod}]
prometheusRule: {runbookBaseUrl: "https://git.example/exporter/"}
networkPolicy: {enabled: true}
