# Generated from the chart by deploy/manifest.sh. Set the image before you apply it.
---
# Source: gpu-datapath-exporter/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: gpu-datapath-exporter
  namespace: "gpu-operator"
  labels:
    app.kubernetes.io/instance: gpu-datapath-exporter
    app.kubernetes.io/name: gpu-datapath-exporter
    app.kubernetes.io/version: 0.1.0
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "gpu-datapath-exporter"
    app.kubernetes.io/instance: "gpu-datapath-exporter"
  ports:
    - {name: metrics, port: 10075, targetPort: metrics}

---
# Source: gpu-datapath-exporter/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpu-datapath-exporter
  namespace: "gpu-operator"
  labels:
    app.kubernetes.io/instance: gpu-datapath-exporter
    app.kubernetes.io/name: gpu-datapath-exporter
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: "gpu-datapath-exporter"
      app.kubernetes.io/instance: "gpu-datapath-exporter"
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gpu-datapath-exporter
        app.kubernetes.io/name: gpu-datapath-exporter
      annotations:
        prometheus.io/port: "10075"
        prometheus.io/scrape: "true"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      runtimeClassName: "nvidia"
      nodeSelector:
        nvidia.com/gpu.deploy.dcgm-exporter: "true"
        nvidia.com/gpu.present: "true"
      tolerations:
      - effect: NoSchedule
        key: nvidia.com/gpu
        operator: Exists
      securityContext:
        runAsGroup: 0
        runAsNonRoot: false
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: exporter
          image: "gpu-datapath-exporter:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - "--web.listen-address=:10075"
            - --interval=5m
            - --busy=skip
            - --kubelet.socket=/var/lib/kubelet/pod-resources/kubelet.sock
            - --state-dir=/var/lib/gpu-datapath-exporter
            - --pause-file=/var/lib/gpu-datapath-exporter/pause
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            # For `status` and `clear` under kubectl exec.
            - {name: GPU_DATAPATH_STATE_DIR, value: /var/lib/gpu-datapath-exporter}
          ports:
            - {name: metrics, containerPort: 10075}
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 30m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            privileged: false
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: state, mountPath: /var/lib/gpu-datapath-exporter}
      volumes:
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: state, hostPath: {path: "/var/lib/gpu-datapath-exporter", type: DirectoryOrCreate}}
