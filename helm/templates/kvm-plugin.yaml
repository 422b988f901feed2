{{- $values := .Values.kvm.devicePlugin -}}
{{- if and $values.enabled (include "bulkhead.asksForKvm" .) -}}
{{- $plugin := list . "kvm" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "bulkhead.metadata" $plugin | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "bulkhead.selector" $plugin | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bulkhead.selector" $plugin | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      {{- with .Values.worker.scheduling }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        # Root owns the kubelet's socket, so it needs no capability.
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: plugin
          image: {{ quote $values.image }}
          args:
            - --domain={{ dir .Values.kvm.resource }}
            - --device
            - '{"name": "{{ base .Values.kvm.resource }}", "groups": [{"count": 100, "paths": [{"path": "/dev/kvm"}]}]}'
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: devices, mountPath: /dev}
      volumes:
        - name: plugins
          hostPath: {path: {{ $values.kubeletFolder }}/device-plugins, type: Directory}
        - name: devices
          hostPath: {path: /dev, type: Directory}
{{- end }}
