{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- with $base := .Values.prometheusRule.runbookBaseUrl }}
{{- range $rules.groups }}{{ range .rules }}{{ with .annotations }}
{{- $_ := set . "runbook_url" (print (trimSuffix "/" $base) "/" .runbook_url) }}
{{- end }}{{ end }}{{ end }}
{{- end }}
{{- /* As in kube-prometheus-stack, one label selects both monitors and rules. */}}
{{- $labels := merge dict .Values.prometheusRule.additionalLabels .Values.serviceMonitor.additionalLabels -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "gpu-datapath.metadata" (dict "root" . "labels" $labels) | nindent 2 }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
