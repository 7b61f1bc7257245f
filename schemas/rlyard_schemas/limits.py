"""The largest input that rlyard accepts."""

from pydantic import BaseModel, Field

# What no operator can raise.
MAX_STEPS = 10**12
MAX_LABELS = 64
MAX_ENVS = 65_536
MAX_ACTORS = 1024
MAX_LAYERS = 64
MAX_LAYER_WIDTH = 65_536
MAX_BUFFER_SIZE = 10**9
MAX_PAGE_SIZE = 1000
MAX_METRIC_POINTS = 100_000
MAX_LOG_LINE_BYTES = 8192
MAX_OBSERVATIONS = 10_000
_MAX_BUNDLE_BYTES = 2**31
_MAX_BUNDLE_UNPACKED_BYTES = 2**33
_MAX_BUNDLE_FILES = 100_000
_MAX_BODY_BYTES = 2**20
_MAX_NESTING = 100
_MAX_SPEC_VALUES = 200_000


class Limits(BaseModel):
    """What an operator can set, each as `RLYARD_` and its name in capitals."""

    max_body_bytes: int = Field(
        65_536, ge=1024, le=_MAX_BODY_BYTES, description="Size of a request's body."
    )
    max_nesting: int = Field(20, ge=5, le=_MAX_NESTING, description="Depth of a spec.")
    max_spec_values: int = Field(
        10_000,
        ge=100,
        le=_MAX_SPEC_VALUES,
        description="Values in a spec, once YAML aliases are expanded.",
    )
    max_network_weights: int = Field(
        20_000_000,
        ge=1,
        description="Weights and biases of one network's memory and hidden layers.",
    )
    max_buffer_size: int = Field(
        10_000_000, ge=1, description="Transitions in a replay buffer, a rollout or a batch."
    )
    max_envs: int = Field(1024, ge=1, description="Environments of a job, over all its actors.")
    max_batch_activations: int = Field(
        2_000_000_000, ge=1, description="Steps in one update, times the units of a network."
    )
    max_processes_per_cpu: int = Field(
        32,
        ge=1,
        description="A job's actors, learners or environment processes, for each of its CPUs.",
    )
    max_log_lines: int = Field(
        100_000, ge=1, description="Lines logged by one attempt. Later ones are dropped."
    )
    max_log_bytes: int = Field(
        20_000_000,
        ge=1,
        description="Size of a job's log, over all its attempts. Later lines are dropped.",
    )
    max_queued_jobs: int = Field(10_000, ge=1, description="Queued jobs in one project.")
    max_study_jobs: int = Field(2000, ge=1, description="Jobs that one study may make.")
    max_requests_per_second: float = Field(
        1000,
        gt=0,
        description="For each key, or address without one, at each API process. Twice this many "
        "may come at once.",
    )
    max_http_streams: int = Field(
        2000, ge=1, le=20_000, description="Event streams open at once at each API process."
    )
    max_storage_requests: int = Field(
        256, ge=1, le=2000, description="Requests that wait for object storage at each API process."
    )
    max_bundle_bytes: int = Field(
        100_000_000, ge=1, le=_MAX_BUNDLE_BYTES, description="Size of a bundle's zip."
    )
    max_bundle_unpacked_bytes: int = Field(
        500_000_000, ge=1, le=_MAX_BUNDLE_UNPACKED_BYTES, description="Size of a bundle's files."
    )
    max_bundle_files: int = Field(
        10_000, ge=1, le=_MAX_BUNDLE_FILES, description="Files in a bundle."
    )
    max_unused_bundle_days: float = Field(
        7, ge=1, description="How long a bundle that no job or policy names is kept."
    )
    max_policy_bytes: int = Field(
        200_000_000, ge=1024, description="Size of a policy file that is uploaded."
    )
    max_act_bytes: int = Field(16_000_000, ge=1024, description="Size of a request to `/act`.")
    max_act_cache_bytes: int = Field(
        500_000_000, ge=1, description="Policies that each API process keeps loaded for `/act`."
    )
    max_videos: int = Field(20, ge=1, description="Videos kept for a job.")


DEFAULT_LIMITS = Limits()

# For a client, which does not know what its service allows.
LOOSEST_LIMITS = Limits(
    max_body_bytes=_MAX_BODY_BYTES,
    max_nesting=_MAX_NESTING,
    max_spec_values=_MAX_SPEC_VALUES,
    max_bundle_bytes=_MAX_BUNDLE_BYTES,
    max_bundle_unpacked_bytes=_MAX_BUNDLE_UNPACKED_BYTES,
    max_bundle_files=_MAX_BUNDLE_FILES,
)
