"""How many CPUs there are, which a worker and a trainer must agree on."""

import os
from contextlib import suppress
from pathlib import Path

_QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # cgroup v2 and v1.


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs that this process may run on, or its container's quota if that is lower."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in _QUOTAS:
        with suppress(OSError, ValueError):  # With no quota it reads "max" or -1.
            quota, period = (int(w) for name in names for w in (cgroup / name).read_text().split())
            return max(min(count, quota // period), 1) if quota > 0 else count
    return count
