{{- $migrate := dict "root" . "component" "migrate" "target" "api" "own" .Values.api -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "rlyard.name" . }}-migrate
  labels: {{- include "rlyard.labels" $migrate | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    {{- /* One that has failed stays, for its log. */}}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata: {{- include "rlyard.podMetadata" $migrate | nindent 6 }}
    spec:
      {{- include "rlyard.pod" $migrate | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "rlyard.container" $migrate | indent 10 | trim }}
          args: [migrate]
