{{- /*
A job makes the Secrets, since a template can neither derive a public key nor keep what it made
out of Helm's history. It can create Secrets, but not read or change any.
*/ -}}
{{- $existing := .Values.existingSecrets -}}
{{- if not (and $existing.keys $existing.storageKey $existing.credentials) -}}
{{- $secrets := list . "secrets" -}}
{{- $account := printf "%s-secrets" (include "bulkhead.name" .) -}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "bulkhead.metadata" $secrets | nindent 2 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "bulkhead.metadata" $secrets | nindent 2 }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "bulkhead.metadata" $secrets | nindent 2 }}
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "bulkhead.metadata" $secrets | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  template:
    metadata:
      labels: {{- include "bulkhead.selector" $secrets | nindent 8 }}
    spec:
      {{- include "bulkhead.pod" (append $secrets .Values.api.scheduling) | nindent 6 }}
      serviceAccountName: {{ $account }}
      restartPolicy: Never
      containers:
        - name: secrets
          image: {{ include "bulkhead.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - bash
            - -c
            - | {{- .Files.Get "files/make_secrets.sh" | trim | nindent 14 }}
          env:
            {{- if not $existing.keys }}
            - {name: KEYS_SECRET, value: {{ include "bulkhead.keysSecret" . }}}
            {{- end }}
            {{- if not $existing.storageKey }}
            - {name: STORAGE_KEY_SECRET, value: {{ include "bulkhead.storageKeySecret" . }}}
            {{- end }}
            {{- if not $existing.credentials }}
            - {name: CREDENTIALS_SECRET, value: {{ include "bulkhead.credentialsSecret" . }}}
            {{- end }}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {medium: Memory}
{{- end }}
