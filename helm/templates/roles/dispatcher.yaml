{{- $dispatcher := list . "dispatcher" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bulkhead.metadata" $dispatcher | nindent 2 }}
spec:
  replicas: {{ .Values.dispatcher.replicas }}
  selector:
    matchLabels: {{- include "bulkhead.selector" $dispatcher | nindent 6 }}
  template:
    metadata: {{- include "bulkhead.rolePodMetadata" $dispatcher | nindent 6 }}
    spec:
      {{- include "bulkhead.pod" (append $dispatcher .Values.dispatcher.scheduling) | nindent 6 }}
      containers:
        - {{ include "bulkhead.roleContainer" (append $dispatcher 9090) | indent 10 | trim }}
          ports:
            - {name: monitor, containerPort: 9090}
          env:
            {{- include "bulkhead.roleVariables" (list . 9090) | nindent 12 }}
            {{- if .Values.autoscaling.enabled }}
            # Not in the config, where a change would replace every worker.
            - {name: BULKHEAD_FLEET__MIN_WORKERS, value: "{{ .Values.autoscaling.minWorkers }}"}
            - {name: BULKHEAD_FLEET__MAX_WORKERS, value: "{{ .Values.autoscaling.maxWorkers }}"}
            {{- end }}
          resources: {{ toJson .Values.dispatcher.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts: {{- include "bulkhead.roleMounts" $dispatcher | nindent 12 }}
      volumes: {{- include "bulkhead.roleVolumes" $dispatcher | nindent 8 }}
