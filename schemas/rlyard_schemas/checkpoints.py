"""The files that make up a checkpoint."""

POLICY_FILE = "policy.safetensors"
STATE_FILE = "state.safetensors"

# Files whose names begin so never change, and are shared by a job's checkpoints.
REPLAY_PREFIX = "replay-"
