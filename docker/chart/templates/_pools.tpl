{{/* What a worker of a pool has, as JSON. Takes name and pool. */}}
{{- define "rlyard.offer" -}}
{{- $resources := .pool.resources -}}
{{- $cpu := $resources.limits.cpu | default (dig "requests" "cpu" "" $resources) | toString -}}
{{- if not $cpu -}}
  {{- fail (printf "Set pools.%s.resources.limits.cpu, or requests.cpu. A worker would otherwise share out its whole node." .name) -}}
{{- end -}}
{{- $cpus := divf (trimSuffix "m" $cpu) (hasSuffix "m" $cpu | ternary 1000 1) | floor | int | max 1 -}}
{{- $unit := regexFind "[MGT]i?$" $resources.limits.memory -}}
{{- $gbInUnit := get (dict "M" 0.001 "G" 1 "T" 1000 "Mi" 0.001048576 "Gi" 1.073741824 "Ti" 1099.511627776) $unit -}}
{{- $tags := list (print "pool=" .name) -}}
{{- range .pool.tags }}{{ $tags = append $tags (lower .) }}{{ end -}}
{{- dict
  "cpus" $cpus
  "memoryGb" (round (mulf (trimSuffix $unit $resources.limits.memory) $gbInUnit) 2)
  "slots" (.pool.slots | default $cpus)
  "gpus" (get $resources.limits "nvidia.com/gpu" | default 0 | int)
  "tags" $tags
  "secrets" (keys (default dict .pool.secrets) | sortAlpha)
  | toJson -}}
{{- end -}}

{{/* In SQL, whether a worker with this offer could run a job, as the queue decides it. */}}
{{- define "rlyard.couldRun" -}}
{{- $offered := list -}}
{{- range .tags }}{{ $offered = append $offered (print "'tag " . "'") }}{{ end -}}
{{- range .secrets }}{{ $offered = append $offered (print "'secret " . "'") }}{{ end -}}
(cpus <= {{ .cpus }} AND (NOT needs_gpu OR gpu_share <= {{ .gpus }})
  AND (NOT states_memory OR memory_gb <= {{ .memoryGb }})
  AND NOT EXISTS (
    SELECT FROM job_needs WHERE job = serial AND need NOT IN ({{ join ", " $offered }})))
{{- end -}}

{{/*
The query for how many workers a pool should have: those that are busy, and enough more for the
queued jobs that it could run and that their projects' limits would let start. A pool with GPUs
does not grow for a job that a pool without them could run. Takes root, name and offer.
*/}}
{{- define "rlyard.workersWanted" -}}
WITH running AS (
  SELECT project, worker FROM jobs WHERE state = 'running'
), room AS (
  SELECT name AS project,
    max_running_jobs - (SELECT count(*) FROM running WHERE project = name) AS may_start
  FROM projects WHERE max_running_jobs IS NOT NULL
), queued AS (
  SELECT project,
    row_number() OVER (PARTITION BY project ORDER BY priority DESC, serial) AS place,
    least(
      {{ .offer.slots }}, {{ .offer.cpus }} / cpus,
      CASE WHEN memory_gb > 0 THEN greatest(floor({{ .offer.memoryGb }} / memory_gb), 1) END,
      CASE WHEN needs_gpu THEN floor({{ .offer.gpus }} / gpu_share + 1e-9) END
    ) AS per_worker
  FROM jobs
  WHERE state = 'queued'
    AND {{ include "rlyard.couldRun" .offer | indent 4 | trim }}
    {{- range $name, $pool := .root.Values.pools }}
    {{- if and $pool $.offer.gpus }}
    {{- $other := include "rlyard.offer" (dict "name" $name "pool" $pool) | fromJson }}
    {{- if and (not $other.gpus) (or $pool.autoscaling (dig "replicas" 1 $pool)) }}
    AND NOT {{ include "rlyard.couldRun" $other | indent 4 | trim }}
    {{- end }}
    {{- end }}
    {{- end }}
)
SELECT (
  SELECT count(*) FROM workers
  WHERE tags::jsonb @> '"pool={{ .name }}"' AND id IN (SELECT worker FROM running)
) + (
  SELECT ceil(coalesce(sum(1.0 / per_worker), 0) - 1e-6)::bigint
  FROM queued LEFT JOIN room USING (project) WHERE place <= coalesce(may_start, place)
)
{{- end -}}
