{{- range $name, $pool := .Values.pools }}
{{- if $pool }}
{{- $offer := include "rlyard.offer" (dict "name" $name "pool" $pool) | fromJson }}
{{- $worker := dict "root" $ "component" "worker" "pool" $name "own" $pool }}
{{- $_ := set $worker "target" (empty $offer.gpus | ternary "cpu" "cuda") }}
{{- $_ := set $worker "sharedMemory" ($pool.sharedMemory | default "1Gi") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rlyard.name" $ }}-worker-{{ $name }}
  labels: {{- include "rlyard.labels" $worker | nindent 4 }}
spec:
  {{- if not $pool.autoscaling }}
  replicas: {{ $.Values.stopWorkers | ternary 0 (dig "replicas" 1 $pool) }}
  {{- end }}
  {{- /*
  A worker has no probe. It serves no port, it exits if it cannot start, and one that freezes loses
  its jobs by their leases. This wait halts a rollout of workers that exit.
  */}}
  minReadySeconds: 20
  strategy:
    {{- /* An extra pod may find no free GPU or node. */}}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}
  selector:
    matchLabels: {{- include "rlyard.selector" $worker | nindent 6 }}
  template:
    metadata: {{- include "rlyard.podMetadata" $worker | nindent 6 }}
    spec:
      {{- include "rlyard.pod" $worker | nindent 6 }}
      terminationGracePeriodSeconds: {{ $.Values.workerGraceSeconds }}
      {{- /* The pod's pause process is then its init, and reaps what a killed job leaves. */}}
      shareProcessNamespace: true
      containers:
        - {{ include "rlyard.container" $worker | indent 10 | trim }}
          args:
            - worker
            - --cpus={{ $offer.cpus }}
            - --slots={{ $offer.slots }}
            {{- range $offer.tags }}
            - {{ print "--tag=" . | quote }}
            {{- end }}
            {{- range $offer.secrets }}
            - --secret={{ . }}
            {{- end }}
{{- end }}
{{- end }}
