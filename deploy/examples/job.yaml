# A Job that tests its GPUs first, and fails for good if one is faulty.
#
# A plain pod with restartPolicy OnFailure would rerun the check until an
# intermittent fault let it pass. Here nothing reruns it, and the node's state
# folder keeps wrong data latched for every later job too.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      # Exit 2, "could not tell", is retried.
      - action: FailJob
        onExitCodes: {containerName: gpu-check, operator: In, values: [1, 80]}
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      initContainers:
        - name: gpu-check
          image: gpu-datapath-exporter:0.1.0
          args: [check, --state-dir=/var/lib/gpu-datapath-exporter, --wait=10s]
          # The same number as the job's: the kubelet hands an init container's devices on to it.
          resources:
            limits: {nvidia.com/gpu: 2}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: gpu-state, mountPath: /var/lib/gpu-datapath-exporter}
      containers:
        - name: train
          image: your-training-image
          resources:
            limits: {nvidia.com/gpu: 2}
      volumes:
        - name: gpu-state
          hostPath: {path: /var/lib/gpu-datapath-exporter, type: DirectoryOrCreate}
