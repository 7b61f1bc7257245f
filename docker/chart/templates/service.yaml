{{- $api := dict "root" . "component" "api" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rlyard.name" . }}
  labels: {{- include "rlyard.labels" $api | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "rlyard.selector" $api | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc}
