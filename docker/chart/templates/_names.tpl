{{/* What each object's name begins with. It leaves room for the Job's "-migrate". */}}
{{- define "rlyard.name" -}}
{{- $name := contains "rlyard" .Release.Name | ternary .Release.Name (print .Release.Name "-rlyard") -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* The labels that pick out a component's pods. Takes root, component and, for workers, pool. */}}
{{- define "rlyard.selector" -}}
app.kubernetes.io/name: rlyard
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- with .pool }}
rlyard/pool: {{ quote . }}
{{- end }}
{{- end -}}

{{/* An object's labels. Takes the same. */}}
{{- define "rlyard.labels" -}}
{{ include "rlyard.selector" . }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: rlyard-{{ .root.Chart.Version | replace "+" "_" }}
{{- end -}}
