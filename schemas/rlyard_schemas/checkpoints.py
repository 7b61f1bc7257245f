"""The files that make up a checkpoint."""

import re

POLICY_FILE = "policy.safetensors"
STATE_FILE = "state.safetensors"
# What a worker makes of a policy file, by whether it acts deterministically.
ONNX_FILES = {True: "deterministic.onnx", False: "sampled.onnx"}


def replay_file(learner: int, first_step: int) -> str:
    """Such a file never changes, and is shared by a job's checkpoints."""
    return f"replay-{f'learner{learner}-' if learner else ''}{first_step}.safetensors"


def is_replay(name: str) -> bool:
    return bool(re.fullmatch(r"replay-(learner\d+-)?\d+\.safetensors", name))
