image:
  # Required. Build docker/Dockerfile's targets, and push each as REPOSITORY:VERSION-TARGET:
  # registry.example.com/rlyard:0.2.0-api, and likewise -cpu and -cuda.
  repository: ""
  version: "" # By default, the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names.

# Required: s3://BUCKET/PREFIX. The bucket must exist.
storageUrl: ""

# A Secret that you make first. Of its keys, pods get only these:
#   RLYARD_DATABASE_URL, RLYARD_BROKER_URL     required
#   AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY   unless the service account has a role
#   RLYARD_BOOTSTRAP_KEY                       the first admin key, for the API alone
existingSecret: rlyard

# An account that you make first. Its Kubernetes token is never mounted.
serviceAccountName: ""

# These four are for every pod. The API and each pool can add their own.
env: # A value, or what Kubernetes takes as valueFrom: {secretKeyRef: {name: NAME, key: KEY}}.
  RLYARD_LOG_FORMAT: json
  # AWS_REGION: eu-west-1
  # AWS_ENDPOINT_URL: https://s3.example.com
envFrom: []
volumes: []
volumeMounts: []

# The API and each pool also take nodeSelector, tolerations, affinity, priorityClassName,
# runtimeClassName, podAnnotations, podLabels, and an image in full.
api:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  env: {} # The place for RLYARD_OIDC_* and MLflow's variables, which no worker should have.
  disruptionBudget: true # Node drains take one replica at a time.

service: # HTTP on 8000, and gRPC on 50051.
  type: ClusterIP
  annotations: {}

# Each is made if it has a host. Most controllers need annotations to pass on gRPC, or uploads
# of 200 MB.
ingress: {host: "", className: "", tlsSecret: "", annotations: {}}
grpcIngress: {host: "", className: "", tlsSecret: "", annotations: {}}

# Each pool is a Deployment of workers, which have the tag pool=NAME. `cpu: null` removes this one.
# A worker takes jobs whose resources.memory_gb fit its limit. If one then outgrows the limit,
# Kubernetes kills the whole pod, and all its jobs use a retry. To lose only that job, set
# `slots: 1`, or the kubelet's singleProcessOOMKill (1.32 or newer).
pools:
  cpu:
    replicas: 1
    resources: # A worker shares out its CPU limit, or else its request, rounded down.
      limits: {cpu: 4, memory: 8Gi}
  # gpu:
  #   resources: # With a GPU, the pool runs the cuda image.
  #     limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
  #   tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  #   slots: 2 # Jobs at once. By default, one for each CPU.
  #   tags: [a100] # For a job's resources.tags.
  #   secrets: # For a job's env.secrets.
  #     LICENSE_KEY: {name: simulator, key: license}
  #   sharedMemory: 1Gi # /dev/shm, which counts toward the memory limit.
  #   # Needs KEDA, and takes the place of replicas. A policy can be named or exported only while
  #   # some worker runs, so keep one somewhere. As a pool shrinks, Kubernetes may pick a busy
  #   # worker; its jobs save and move to an idle one.
  #   autoscaling: {minReplicas: 0, maxReplicas: 8, cooldownSeconds: 300}

# The key of existingSecret with which KEDA reads the queue. KEDA runs in another namespace, so
# the URL's host must be a full name. A role that can only read is enough.
kedaDatabaseKey: RLYARD_DATABASE_URL

# The longest that a stopping worker's jobs take: 20 s to save, 30 to close their environments,
# 120 for each of three waiting uploads, and 10 for the database. The pod ends once they are done.
workerGraceSeconds: 420

# Stops every worker; their jobs save and wait. Do this before an upgrade to another version, or
# else each running job goes back to its last checkpoint and uses a retry.
stopWorkers: false
