"""Finding out what this machine has, without loading torch."""

import os
import subprocess
from importlib.util import find_spec

from rlyard_schemas.records.workers import EXTRAS


def visible_gpus() -> list[str]:
    """Their names in `CUDA_VISIBLE_DEVICES`."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = (name.strip() for name in chosen.split(","))
        return [name for name in names if name and not name.startswith("-")]
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(
            query, capture_output=True, text=True, check=True, timeout=30
        ).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []


def installed_extras() -> list[str]:
    return [name for name, (module, _) in EXTRAS.items() if find_spec(module)]
