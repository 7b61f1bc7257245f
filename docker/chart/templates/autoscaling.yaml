{{- range $name, $pool := .Values.pools }}
{{- if and $pool $pool.autoscaling }}
{{- $deployment := printf "%s-worker-%s" (include "rlyard.name" $) $name }}
{{- $labels := include "rlyard.labels" (dict "root" $ "component" "worker" "pool" $name) }}
{{- $offer := include "rlyard.offer" (dict "name" $name "pool" $pool) | fromJson }}
{{- $least := dig "minReplicas" 0 $pool.autoscaling | int }}
{{- if not ($.Capabilities.APIVersions.Has "keda.sh/v1alpha1") }}
  {{- fail (printf "pools.%s.autoscaling needs KEDA. Install it first, or give helm template --api-versions keda.sh/v1alpha1." $name) }}
{{- else if gt $least (int $pool.autoscaling.maxReplicas) }}
  {{- fail (printf "pools.%s.autoscaling.minReplicas must be at most its maxReplicas." $name) }}
{{- else if gt (len $deployment) 54 }}
  {{- fail (printf "KEDA takes names of up to 54 characters, and %s is longer. Shorten the release's or the pool's." $deployment) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $deployment }}
  labels: {{- $labels | nindent 4 }}
spec:
  secretTargetRef:
    - parameter: connection
      name: {{ quote $.Values.existingSecret }}
      key: {{ quote $.Values.kedaDatabaseKey }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $deployment }}
  labels: {{- $labels | nindent 4 }}
  {{- if $.Values.stopWorkers }}
  annotations:
    autoscaling.keda.sh/paused-replicas: "0"
  {{- end }}
spec:
  scaleTargetRef:
    name: {{ $deployment }}
  minReplicaCount: {{ $least }}
  maxReplicaCount: {{ $pool.autoscaling.maxReplicas }}
  {{- $cooldown := dig "cooldownSeconds" 300 $pool.autoscaling }}
  {{- /* KEDA's own wait is only for the last worker, and the autoscaler's for the others. */}}
  cooldownPeriod: {{ $cooldown }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: {{ $cooldown }}}
  triggers:
    - type: postgresql
      authenticationRef:
        name: {{ $deployment }}
      metadata:
        targetQueryValue: "1"
        query: |
          {{- include "rlyard.workersWanted" (dict "root" $ "name" $name "offer" $offer) | nindent 10 }}
{{- end }}
{{- end }}
