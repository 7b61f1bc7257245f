# rlyard on PostgreSQL, Redis and S3-compatible storage. docs/deployment.md says how to start it.
name: rlyard

x-back-ends: &back-ends
  RLYARD_LOG_FORMAT: ${RLYARD_LOG_FORMAT:-text}
  RLYARD_DATABASE_URL: postgresql://rlyard:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres:5432/rlyard
  RLYARD_BROKER_URL: redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis:6379/0
  RLYARD_STORAGE_URL: s3://rlyard
  AWS_ENDPOINT_URL: http://storage:8333
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: rlyard
  AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?see docs/deployment.md}
  AWS_EC2_METADATA_DISABLED: "true"
  # A variable with no value is passed on only if it is set.
  RLYARD_KEEP_DELETED_DAYS:
  RLYARD_LEASE_SECONDS:
  RLYARD_MAX_ACT_BYTES:
  RLYARD_MAX_ACT_CACHE_BYTES:
  RLYARD_MAX_BATCH_ACTIVATIONS:
  RLYARD_MAX_BODY_BYTES:
  RLYARD_MAX_BUFFER_SIZE:
  RLYARD_MAX_BUNDLE_BYTES:
  RLYARD_MAX_BUNDLE_FILES:
  RLYARD_MAX_BUNDLE_UNPACKED_BYTES:
  RLYARD_MAX_ENVS:
  RLYARD_MAX_GRPC_STREAMS:
  RLYARD_MAX_HTTP_STREAMS:
  RLYARD_MAX_LOG_BYTES:
  RLYARD_MAX_LOG_LINES:
  RLYARD_MAX_NESTING:
  RLYARD_MAX_NETWORK_WEIGHTS:
  RLYARD_MAX_POLICY_BYTES:
  RLYARD_MAX_PROCESSES_PER_CPU:
  RLYARD_MAX_QUEUED_JOBS:
  RLYARD_MAX_REQUESTS_PER_SECOND:
  RLYARD_MAX_SPEC_VALUES:
  RLYARD_MAX_STORAGE_REQUESTS:
  RLYARD_MAX_STUDY_JOBS:
  RLYARD_MAX_UNUSED_BUNDLE_DAYS:
  RLYARD_MAX_VIDEOS:

x-rlyard: &rlyard
  build: {context: ., dockerfile: docker/Dockerfile, target: api}
  environment: *back-ends
  init: true # Reaps the processes that a killed job leaves.
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    storage: {condition: service_started}

x-worker: &worker
  <<: *rlyard
  build: {context: ., dockerfile: docker/Dockerfile, target: cpu}
  command: [worker]
  environment:
    <<: *back-ends
    RLYARD_TAGS:
  stop_grace_period: 2m # Time to save and upload a checkpoint.
  shm_size: 1gb # A3C's shared weights.

x-check: &check {interval: 5s, timeout: 5s, retries: 24}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: rlyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck: {<<: *check, test: [CMD, pg_isready, -h, 127.0.0.1, -U, rlyard]}

  redis: # It carries only wake-ups, so it keeps nothing.
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/deployment.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deployment.md}
    healthcheck: {<<: *check, test: [CMD-SHELL, redis-cli ping | grep -q PONG]}

  objects:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for credentials. -s3.ip.bind also opens a gRPC port through which anyone
    # could add some, so no job may share a network with this container.
    networks: [objects]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.peers=none
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -filer
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: rlyard
      AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?see docs/deployment.md}
    volumes: [objects:/data]
    healthcheck: {<<: *check, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]}

  storage: # Forwards the S3 port, and no other.
    image: alpine/socat:1.8.0.3
    restart: unless-stopped
    command: ["TCP-LISTEN:8333,bind=0.0.0.0,fork,reuseaddr,nodelay,backlog=512", "TCP:objects:8333,nodelay"]
    networks: [default, objects]
    depends_on:
      objects: {condition: service_healthy}

  migrate:
    <<: *rlyard
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *rlyard
    command: [api, --host, 0.0.0.0, --port, "8000", --grpc-port, "50051"]
    environment:
      <<: *back-ends
      RLYARD_BOOTSTRAP_KEY: ${RLYARD_BOOTSTRAP_KEY:?see docs/deployment.md}
      RLYARD_WEBHOOK_ALLOW: ${RLYARD_WEBHOOK_ALLOW:-}
      RLYARD_MLFLOW_TRACKING_URI: ${RLYARD_MLFLOW_TRACKING_URI:-}
      RLYARD_WEBHOOK_RETRY_SECONDS:
      RLYARD_ALLOWED_ENVS:
      RLYARD_METRICS_NEED_KEY:
      RLYARD_OIDC_ISSUER:
      RLYARD_OIDC_AUDIENCE:
      RLYARD_OIDC_GROUPS:
      RLYARD_OIDC_GROUPS_CLAIM:
      RLYARD_OIDC_CLIENT_ID:
      RLYARD_OIDC_CLIENT_SECRET:
      RLYARD_OIDC_SCOPES:
      RLYARD_MLFLOW_EXPERIMENT:
      RLYARD_MLFLOW_S3_ACCESS_KEY_ID:
      RLYARD_MLFLOW_S3_SECRET_ACCESS_KEY:
      MLFLOW_S3_ENDPOINT_URL:
      MLFLOW_TRACKING_TOKEN:
      MLFLOW_TRACKING_USERNAME:
      MLFLOW_TRACKING_PASSWORD:
      DATABRICKS_HOST:
      DATABRICKS_TOKEN:
      AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: "true" # Keeps MLflow's files out of rlyard's storage.
    ports:
      - "${RLYARD_PUBLISH:-127.0.0.1:8000}:8000"
      - "${RLYARD_PUBLISH_GRPC:-127.0.0.1:50051}:50051"
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  # Runs a command with no API, and migrates nothing first.
  #   docker compose exec -T api rlyard backup - > backup.tar
  #   docker compose run --rm -T admin restore - < backup.tar    # Before the first `up`.
  admin:
    <<: *rlyard
    profiles: [admin]
    command: [verify]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      storage: {condition: service_started}

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

networks:
  objects: {internal: true}

volumes:
  postgres:
  objects:
