{{- $v := .Values }}
{{- $annotations := dict }}
{{- if $v.gpuOperator.nri }}
{{- $_ := set $annotations "nvidia.cdi.k8s.io/container.exporter" (print "management.nvidia.com/gpu=all" ($v.gdrcopy.enabled | ternary ",k8s.device-plugin.nvidia.com/gdrcopy=all" "")) }}
{{- end }}
{{- $nodeLabels := dict }}
{{- with $v.gpuOperator.deployLabel }}{{ $_ := set $nodeLabels (print "nvidia.com/gpu.deploy." .) true }}{{ end }}
{{- /* Only root may enter the kubelet's folder, or write to a host path that the kubelet has made. */}}
{{- $asRoot := or $v.podAwareness.enabled $v.state.enabled }}
{{- $user := dict "runAsNonRoot" (not $asRoot) "runAsUser" ($asRoot | ternary 0 65534) "runAsGroup" ($asRoot | ternary 0 65534) "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $confined := dict "privileged" false "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- $hostLibrary := and $v.gdrcopy.enabled $v.gdrcopy.hostLibrary -}}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "gpu-datapath.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "gpu-datapath.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {{- toYaml $v.rollingUpdate | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpu-datapath.strings" (list (include "gpu-datapath.selector" . | fromYaml) $v.podLabels) | nindent 8 }}
      annotations: {{- include "gpu-datapath.strings" (list $v.podAnnotations $annotations) | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- if and $v.runtimeClassName (not $v.gpuOperator.nri) }}
      runtimeClassName: {{ $v.runtimeClassName | quote }}
      {{- end }}
      nodeSelector: {{- include "gpu-datapath.strings" (list $v.nodeSelector $nodeLabels) | nindent 8 }}
      {{- range $key, $value := pick $v "tolerations" "affinity" "priorityClassName" "imagePullSecrets" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      securityContext: {{- mergeOverwrite $user (deepCopy $v.podSecurityContext) | toYaml | nindent 8 }}
      containers:
        - name: exporter
          image: {{ print $v.image.repository ":" (default .Chart.AppVersion $v.image.tag) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - serve
            - {{ print "--web.listen-address=" $v.service.address | quote }}
            - --interval={{ $v.interval }}
            - --busy={{ $v.busy }}
            {{- with $v.probes }}
            - --probes={{ join "," . }}
            {{- end }}
            {{- with $v.expectGpus }}
            - --expect-gpus={{ . }}
            {{- end }}
            {{- if $v.podAwareness.enabled }}
            - --kubelet.socket=/var/lib/kubelet/pod-resources/kubelet.sock
            {{- end }}
            {{- if $v.state.enabled }}
            - --state-dir=/var/lib/gpu-datapath-exporter
            - --pause-file=/var/lib/gpu-datapath-exporter/pause
            {{- end }}
            {{- if $hostLibrary }}
            - --gdrcopy.library=/opt/gdrcopy/libgdrapi.so.2
            {{- end }}
            {{- if $v.webConfigSecret }}
            - --web.config.file=/etc/gpu-datapath-exporter/web-config.yaml
            {{- end }}
            {{- with $v.arguments }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: {{ $v.gpuOperator.nri | ternary "void" "all" }}}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility{{ if has "bar" $v.probes }},graphics{{ end }}"}
            {{- if $v.gdrcopy.enabled }}
            - {name: NVIDIA_GDRCOPY, value: enabled}
            {{- end }}
            {{- if $v.state.enabled }}
            # For `status` and `clear` under kubectl exec.
            - {name: GPU_DATAPATH_STATE_DIR, value: /var/lib/gpu-datapath-exporter}
            {{- end }}
            {{- with $v.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: {{ splitList ":" $v.service.address | last }}}
          {{- range list "livenessProbe" "readinessProbe" }}
          {{ . }}:
            {{- if $v.webConfigSecret }}
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {path: /-/healthy, port: metrics}
            {{- end }}
            timeoutSeconds: 5
          {{- end }}
          resources: {{- toYaml $v.resources | nindent 12 }}
          securityContext: {{- mergeOverwrite $confined (deepCopy $v.securityContext) | toYaml | nindent 12 }}
          volumeMounts:
            {{- if $v.podAwareness.enabled }}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            {{- end }}
            {{- if $v.state.enabled }}
            - {name: state, mountPath: /var/lib/gpu-datapath-exporter}
            {{- end }}
            {{- if $hostLibrary }}
            - {name: libgdrapi, mountPath: /opt/gdrcopy/libgdrapi.so.2, readOnly: true}
            {{- end }}
            {{- if $v.webConfigSecret }}
            - {name: web-config, mountPath: /etc/gpu-datapath-exporter, readOnly: true}
            {{- end }}
            {{- with $v.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- if $v.podAwareness.enabled }}
        - {name: pod-resources, hostPath: {path: {{ $v.kubeletPath | quote }}, type: Directory}}
        {{- end }}
        {{- if $v.state.enabled }}
        - {name: state, hostPath: {path: {{ $v.state.hostPath | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $hostLibrary }}
        - {name: libgdrapi, hostPath: {path: {{ $hostLibrary | quote }}, type: File}}
        {{- end }}
        {{- with $v.webConfigSecret }}
        - {name: web-config, secret: {secretName: {{ . | quote }}}}
        {{- end }}
        {{- range $v.extraHostVolumes }}
        - {name: {{ .name | quote }}, hostPath: {path: {{ .hostPath | quote }}}}
        {{- end }}
        {{- with $v.extraConfigMapVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
