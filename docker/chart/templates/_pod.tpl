{{/*
What the API's, the workers' and the migration's pods have in common. Each template takes root,
component, and own: the values of the API or of one pool.
*/}}

{{- define "rlyard.podMetadata" -}}
labels:
  {{- include "rlyard.selector" . | nindent 2 }}
  {{- with .own.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .own.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* A pod's spec, less its containers. sharedMemory adds a volume of that size for /dev/shm. */}}
{{- define "rlyard.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
{{- /* Otherwise a Service named rlyard-* would set RLYARD_* variables. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with pick .own "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
{{ toYaml . }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  - {name: home, emptyDir: {}}
  {{- with .sharedMemory }}
  - {name: shm, emptyDir: {medium: Memory, sizeLimit: {{ quote . }}}}
  {{- end }}
  {{- with concat (default list $values.volumes) (default list .own.volumes) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* A container, less its arguments. Also takes target, the Dockerfile's name for its image. */}}
{{- define "rlyard.container" -}}
{{- $values := .root.Values -}}
{{- $repository := required "Set image.repository to where you have pushed the images, since none is published." $values.image.repository -}}
{{- $version := $values.image.version | default .root.Chart.AppVersion -}}
name: {{ .component }}
image: {{ .own.image | default (printf "%s:%s-%s" $repository $version .target) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{- toYaml .own.resources | nindent 2 }}
env: {{- include "rlyard.env" . | trim | nindent 2 }}
{{- with concat (default list $values.envFrom) (default list .own.envFrom) }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: home, mountPath: /home/rlyard}
  {{- if .sharedMemory }}
  - {name: shm, mountPath: /dev/shm}
  {{- end }}
  {{- with concat (default list $values.volumeMounts) (default list .own.volumeMounts) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* A container's variables. Of two with one name, the more particular wins. */}}
{{- define "rlyard.env" -}}
{{- $values := .root.Values -}}
{{- $all := dict "RLYARD_STORAGE_URL" (required "Set storageUrl to s3://BUCKET/PREFIX." $values.storageUrl) -}}
{{- $isOptional := dict "RLYARD_DATABASE_URL" false "RLYARD_BROKER_URL" false "AWS_ACCESS_KEY_ID" true "AWS_SECRET_ACCESS_KEY" true -}}
{{- if eq .component "api" }}{{ $_ := set $isOptional "RLYARD_BOOTSTRAP_KEY" true }}{{ end -}}
{{- range $key, $optional := $isOptional -}}
  {{- $_ := set $all $key (dict "secretKeyRef" (dict "name" $values.existingSecret "key" $key "optional" $optional)) -}}
{{- end -}}
{{- range list $values.env .own.env -}}
  {{- range $name, $value := . }}{{ $_ := set $all $name $value }}{{ end -}}
{{- end -}}
{{- range $name, $reference := .own.secrets -}}
  {{- $_ := set $all $name (dict "secretKeyRef" $reference) -}}
{{- end -}}
{{- range $name, $value := $all }}
- name: {{ quote $name }}
  {{- if kindIs "map" $value }}
  valueFrom: {{ toJson $value }}
  {{- else }}
  {{- /* toJson spells a large number out, where quote alone would give 2e+08. */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
{{- end }}
{{- end -}}
