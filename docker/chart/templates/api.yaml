{{- $api := dict "root" . "component" "api" "target" "api" "own" .Values.api -}}
{{- $hasTls := hasKey (default dict .Values.api.env) "RLYARD_TLS_CERT" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rlyard.name" . }}-api
  labels: {{- include "rlyard.labels" $api | nindent 4 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels: {{- include "rlyard.selector" $api | nindent 6 }}
  template:
    metadata: {{- include "rlyard.podMetadata" $api | nindent 6 }}
    spec:
      {{- include "rlyard.pod" $api | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "rlyard.selector" $api | nindent 14 }}
      containers:
        - {{ include "rlyard.container" $api | indent 10 | trim }}
          args: [api, --host, 0.0.0.0, --port, "8000", --grpc-port, "50051"]
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 50051}
          {{- /*
          /healthz asks nothing of the database, so an outage restarts no pod. With any other Host
          it would wait for a thread, and in an outage they may all be taken.
          */}}
          {{- $scheme := $hasTls | ternary "HTTPS" "HTTP" }}
          {{- $alive := dict "path" "/healthz" "port" "http" "scheme" $scheme "httpHeaders" (list (dict "name" "Host" "value" "localhost")) }}
          startupProbe:
            httpGet: {{ toJson $alive }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {{ toJson $alive }}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            {{- /* Requests keep coming until every proxy has heard that the pod is going. */}}
            preStop: {exec: {command: [sleep, "5"]}}
{{- if .Values.api.disruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rlyard.name" . }}-api
  labels: {{- include "rlyard.labels" $api | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rlyard.selector" $api | nindent 6 }}
{{- end }}
