{{- $api := list . "api" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bulkhead.metadata" $api | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels: {{- include "bulkhead.selector" $api | nindent 6 }}
  template:
    metadata: {{- include "bulkhead.rolePodMetadata" $api | nindent 6 }}
    spec:
      {{- include "bulkhead.pod" (append $api .Values.api.scheduling) | nindent 6 }}
      containers:
        - {{ include "bulkhead.roleContainer" (append $api 9090) | indent 10 | trim }}
          ports:
            - {name: api, containerPort: 7420}
            - {name: monitor, containerPort: 9090}
          env:
            {{- include "bulkhead.roleVariables" (list . 9090) | nindent 12 }}
            {{- include "bulkhead.secretVariable" (list "BULKHEAD_API__ADMIN_KEY" (include "bulkhead.credentialsSecret" .) "admin-key") | nindent 12 }}
            {{- with .Values.nats.external.secret }}
            {{- include "bulkhead.optionalVariable" (list "BULKHEAD_NATS__SYSTEM_URL" . "system-url") | nindent 12 }}
            {{- else }}
            - {name: BULKHEAD_NATS__SYSTEM_URL, value: {{ include "bulkhead.natsUrls" (list . 4222 "system") | quote }}}
            {{- end }}
          lifecycle:
            # Connections keep coming until every node has heard that this pod is going.
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson .Values.api.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            {{- include "bulkhead.roleMounts" $api | nindent 12 }}
            - {name: public-key, mountPath: /etc/bulkhead/keys, readOnly: true}
            {{- if .Values.api.tlsSecret }}
            # The whole volume: a file that is mounted by subPath is never renewed.
            - {name: tls, mountPath: /etc/bulkhead/api, readOnly: true}
            {{- end }}
      volumes:
        {{- include "bulkhead.roleVolumes" $api | nindent 8 }}
        - name: public-key
          secret:
            secretName: {{ include "bulkhead.keysSecret" . | quote }}
            items: [{key: sealing.pub, path: sealing.pub}]
        {{- with .Values.api.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "bulkhead.metadata" $api | nindent 2 }}
  annotations: {{ toJson .Values.api.service.annotations }}
spec:
  type: {{ .Values.api.service.type }}
  selector: {{- include "bulkhead.selector" $api | nindent 4 }}
  ports:
    - {name: api, port: 7420, targetPort: api}
