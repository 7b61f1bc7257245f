"""Finding out what this machine has, without loading torch."""

import os
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from rlyard_schemas.workers import EXTRAS


def usable_cpus() -> int:
    """The CPUs that this process may run on, or its container's quota if that is lower."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return max(min(count, quota // period), 1)
    return count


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
