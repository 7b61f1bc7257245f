{{- range $port, $ingress := dict "http" .Values.ingress "grpc" .Values.grpcIngress }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "rlyard.name" $ }}-{{ $port }}
  labels: {{- include "rlyard.labels" (dict "root" $ "component" "api") | nindent 4 }}
  {{- with $ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {secretName: {{ quote . }}, hosts: [{{ quote $ingress.host }}]}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "rlyard.name" $ }}
                port: {name: {{ $port }}}
{{- end }}
{{- end }}
