image:
  # No image is published: build the Containerfile, and push it to your own registry.
  repository: gpu-datapath-exporter
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""

# Time between rounds.
interval: 5m
# Default: all but bar. Naming bar also brings the driver's graphics libraries.
probes: []
# skip, or probe to test the integrity of GPUs that have a job.
busy: skip
# How many GPUs each node must have; 0 does not check.
expectGpus: 0
# Any other flags, such as --pcie-link=gen4x16 or --simulate=8.
arguments: []

# Skip GPUs that pods have been given. Needs UID 0 and a host path.
podAwareness:
  enabled: true
kubeletPath: /var/lib/kubelet/pod-resources
# Keep verdicts and evidence on the node. Needs UID 0 and a host path.
# A file named "pause" in this folder pauses the exporter.
state:
  enabled: true
  hostPath: /var/lib/gpu-datapath-exporter

gdrcopy:
  # Bring /dev/gdrdrv into the container.
  enabled: false
  # libgdrapi on the host, if it is not in the image.
  hostLibrary: ""

# The pod sees all GPUs without requesting one. Set this to "" where NVIDIA's is the default runtime.
runtimeClassName: nvidia
gpuOperator:
  # The Operator's NRI plugin is in use: ask for the GPUs by annotation, with no runtime class.
  # The plugin grants that only in namespaces that it trusts, such as the Operator's own.
  nri: false
  # The nvidia.com/gpu.deploy.* node label by which the Operator moves the pod
  # away for a driver upgrade: client (Operator 26.7 and later), dcgm-exporter, or "" without the Operator.
  deployLabel: dcgm-exporter

nodeSelector:
  nvidia.com/gpu.present: "true"
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
affinity: {}
priorityClassName: ""
rollingUpdate:
  maxUnavailable: 10%
podAnnotations: {}
podLabels: {}
# Both are merged over the chart's own settings.
podSecurityContext: {}
securityContext: {}

# From docs/performance.md, for 8 GPUs: the requests cover the time between
# rounds, and the limit a round's nine workers. A CPU limit would only stretch
# the time for which a round holds the GPUs.
resources:
  requests: {cpu: 30m, memory: 64Mi}
  limits: {memory: 2Gi}

extraEnv: []
# Each has a name and a hostPath.
extraHostVolumes: []
extraConfigMapVolumes: []
extraVolumeMounts: []

# A Secret with web-config.yaml and the files that it names, for TLS or basic auth.
webConfigSecret: ""

service:
  enable: true
  type: ClusterIP
  port: 10075
  address: ":10075"
  annotations: {}

serviceMonitor:
  enabled: true
  interval: 30s
  honorLabels: false
  additionalLabels: {}
  relabelings: []
  metricRelabelings: []
  # With webConfigSecret.
  scheme: http
  tlsConfig: {}
  basicAuth: {}

prometheusRule:
  enabled: true
  additionalLabels: {}
  # Where your copy of this repository can be read; runbook links start with it.
  runbookBaseUrl: ""

dashboards:
  enabled: true
  # What Grafana's sidecar looks for.
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Who may scrape. Default: any pod of the cluster. The exporter needs no egress.
  from:
    - namespaceSelector: {}
