{{- /* One server with no disk is enough: workers announce again all that it holds. */ -}}
{{- if not .Values.redis.external.secret -}}
{{- $redis := list . "redis" -}}
{{- $values := .Values.redis.bundled -}}
apiVersion: v1
kind: Service
metadata: {{- include "bulkhead.metadata" $redis | nindent 2 }}
spec:
  selector: {{- include "bulkhead.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bulkhead.metadata" $redis | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each know half of the workers.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "bulkhead.selector" $redis | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bulkhead.selector" $redis | nindent 8 }}
    spec:
      {{- include "bulkhead.pod" (append $redis $values.scheduling) | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote $values.image }}
          command: [redis-server, --requirepass, $(REDIS_PASSWORD), --save, ""]
          ports:
            - {name: redis, containerPort: 6379}
          env: {{- include "bulkhead.secretVariable" (list "REDIS_PASSWORD" (include "bulkhead.credentialsSecret" .) "redis-password") | nindent 12 }}
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 2
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
{{- end }}
