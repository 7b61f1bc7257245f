"""The files that make up a checkpoint."""

POLICY_FILE = "policy.safetensors"
STATE_FILE = "state.safetensors"
