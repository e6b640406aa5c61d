{{- define "gpu-datapath.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "gpu-datapath.fullname" -}}
{{- $name := include "gpu-datapath.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- default $joined .Values.fullnameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "gpu-datapath.namespace" -}}
{{- default .Release.Namespace .Values.namespaceOverride }}
{{- end }}

{{- define "gpu-datapath.selector" -}}
app.kubernetes.io/name: {{ include "gpu-datapath.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Maps as YAML with string values, since --set makes numbers and booleans of 1 and true. Earlier maps win. */}}
{{- define "gpu-datapath.strings" -}}
{{- $all := dict }}
{{- range reverse . }}{{ range $key, $value := . }}{{ $_ := set $all $key (toString $value) }}{{ end }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* An object's metadata, from a dict of root and optionally suffix, labels and annotations. */}}
{{- define "gpu-datapath.metadata" -}}
name: {{ print (include "gpu-datapath.fullname" .root) (default "" .suffix) }}
namespace: {{ include "gpu-datapath.namespace" .root | quote }}
labels:
  {{- $own := include "gpu-datapath.selector" .root | fromYaml }}
  {{- include "gpu-datapath.strings" (list $own (default dict .labels) (dict "app.kubernetes.io/version" .root.Chart.AppVersion)) | nindent 2 }}
{{- with .annotations }}
annotations: {{- include "gpu-datapath.strings" (list .) | nindent 2 }}
{{- end }}
{{- end }}
