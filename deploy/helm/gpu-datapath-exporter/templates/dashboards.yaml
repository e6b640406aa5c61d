{{- if .Values.dashboards.enabled }}
{{- range $path, $json := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $suffix := print "-" (base $path | trimSuffix ".json") }}
  {{- include "gpu-datapath.metadata" (dict "root" $ "suffix" $suffix "labels" $.Values.dashboards.labels "annotations" $.Values.dashboards.annotations) | nindent 2 }}
data:
  gpu-datapath-{{ base $path }}: {{ toString $json | fromJson | toRawJson | quote }}
{{- end }}
{{- end }}
