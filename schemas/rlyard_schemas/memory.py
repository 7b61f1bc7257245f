"""How much memory there is, which a worker and a trainer must agree on."""

import os
from contextlib import suppress
from pathlib import Path

GB = 10**9
_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")  # cgroup v2 and v1.


def memory_bytes(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory, or the container's limit if that is lower."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in _LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int((cgroup / name).read_text()))
    return min(limits)
