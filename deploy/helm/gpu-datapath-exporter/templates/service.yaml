{{- if .Values.service.enable -}}
apiVersion: v1
kind: Service
metadata: {{- include "gpu-datapath.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "gpu-datapath.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.service.port }}, targetPort: metrics}
{{- end }}
