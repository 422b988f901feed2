{{- if include "bulkhead.bundles" (list . "s3") -}}
{{- $s3 := list . "s3" -}}
{{- $values := .Values.s3.bundled -}}
{{- $credentials := include "bulkhead.credentialsSecret" . -}}
apiVersion: v1
kind: Service
metadata: {{- include "bulkhead.metadata" $s3 | nindent 2 }}
spec:
  selector: {{- include "bulkhead.selector" $s3 | nindent 4 }}
  ports:
    - {name: s3, port: 8333}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "bulkhead.metadata" $s3 | nindent 2 }}
spec:
  serviceName: {{ include "bulkhead.name" . }}-s3
  replicas: 1
  selector:
    matchLabels: {{- include "bulkhead.selector" $s3 | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bulkhead.selector" $s3 | nindent 8 }}
    spec:
      {{- include "bulkhead.pod" (append $s3 $values.scheduling) | nindent 6 }}
      initContainers:
        - name: prepare
          image: {{ include "bulkhead.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - bash
            - -c
            - | {{- .Files.Get "files/prepare_s3.sh" | trim | nindent 14 }}
          env:
            - {name: SYNC, value: {{ quote $values.sync }}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      containers:
        - name: s3
          image: {{ quote $values.image }}
          command:
            - weed
            - server
            - -dir=/data/store
            # Its other parts ask for no credentials, so they listen on loopback.
            - -ip=127.0.0.1
            - -master.peers=none
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port.iceberg=0
          workingDir: /data
          ports:
            - {name: s3, containerPort: 8333}
          env:
            {{- include "bulkhead.secretVariable" (list "AWS_ACCESS_KEY_ID" $credentials "s3-access-key") | nindent 12 }}
            {{- include "bulkhead.secretVariable" (list "AWS_SECRET_ACCESS_KEY" $credentials "s3-secret-key") | nindent 12 }}
          readinessProbe:
            httpGet: {path: /healthz, port: 8333}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates: {{- include "bulkhead.claim" $values.storage | nindent 4 }}
{{- end }}
