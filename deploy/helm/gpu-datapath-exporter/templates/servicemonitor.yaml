{{- with $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
{{- if not $.Values.service.enable }}{{ fail "serviceMonitor.enabled needs service.enable" }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "gpu-datapath.metadata" (dict "root" $ "labels" $monitor.additionalLabels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "gpu-datapath.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- range $key, $value := pick $monitor "interval" "honorLabels" "scheme" "tlsConfig" "basicAuth" "metricRelabelings" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      # The rules and dashboards rely on these two labels.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {action: replace, replacement: gpu-datapath-exporter, targetLabel: job}
        {{- with $monitor.relabelings }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
{{- end }}
