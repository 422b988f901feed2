{{- $worker := list . "worker" -}}
{{- $gateway := list . "gateway" -}}
{{- $asRoot := ne .Values.worker.privilege "unprivileged" -}}
{{- $resources := deepCopy .Values.worker.resources -}}
{{- if include "bulkhead.asksForKvm" . }}{{ $_ := set $resources.limits .Values.kvm.resource 1 }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bulkhead.metadata" $worker | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  strategy:
    # So that the sandboxes of a worker that is replaced have somewhere to go.
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "bulkhead.selector" $worker | nindent 6 }}
  template:
    metadata: {{- include "bulkhead.rolePodMetadata" $worker | nindent 6 }}
    spec:
      {{- include "bulkhead.pod" (append $worker .Values.worker.scheduling) | nindent 6 }}
      {{- if not $asRoot }}
      hostUsers: false
      {{- end }}
      terminationGracePeriodSeconds: {{ add .Values.worker.drainSeconds .Values.worker.pauseSeconds }}
      initContainers:
        - {{ include "bulkhead.roleContainer" (append $gateway 9091) | indent 10 | trim }}
          # A sidecar is stopped after the worker, so jobs keep their network while it drains.
          restartPolicy: Always
          ports:
            - {name: gateway-monitor, containerPort: 9091}
          env:
            {{- include "bulkhead.roleVariables" (list . 9091) | nindent 12 }}
            {{- with .Values.existingSecrets.settings }}
            {{- include "bulkhead.optionalVariable" (list "BULKHEAD_GATEWAY__PROXY" . "proxy") | nindent 12 }}
            {{- end }}
          resources: {{ toJson .Values.gateway.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            {{- include "bulkhead.roleMounts" $gateway | nindent 12 }}
            - {name: socket, mountPath: /run/gateway}
            - {name: keys, mountPath: /etc/bulkhead/keys, readOnly: true}
            {{- range $i, $secret := .Values.gateway.mountSecrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/bulkhead/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      containers:
        - {{ include "bulkhead.roleContainer" (append $worker 9090) | indent 10 | trim }}
          ports:
            - {name: link, containerPort: 7421}
            - {name: monitor, containerPort: 9090}
          env:
            {{- include "bulkhead.roleVariables" (list . 9090) | nindent 12 }}
            - name: BULKHEAD_WORKER__ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources: {{ toJson $resources }}
          securityContext: {{- include "bulkhead.workerPrivilege" . | nindent 12 }}
          volumeMounts:
            {{- include "bulkhead.roleMounts" $worker | nindent 12 }}
            - {name: socket, mountPath: /run/gateway, readOnly: true}
            {{- if $asRoot }}
            - {name: user-ids, mountPath: /run/bulkhead-users.lock}
            {{- end }}
      volumes:
        {{- include "bulkhead.roleVolumes" (list . "worker" "gateway") | nindent 8 }}
        # It also has the audit events that the gateway has not yet sent, and outlasts its restart.
        - {name: socket, emptyDir: {}}
        - name: keys
          secret: {secretName: {{ include "bulkhead.keysSecret" . | quote }}, defaultMode: 0440}
        {{- range $i, $secret := .Values.gateway.mountSecrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        {{- if $asRoot }}
        # The locks by which the workers of a node keep their VMs' user ids apart.
        - name: user-ids
          hostPath: {path: /run/bulkhead-users.lock, type: FileOrCreate}
        {{- end }}
