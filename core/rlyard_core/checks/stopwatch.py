"""Timing an environment, and telling whether it computes or only waits."""

import time
from contextlib import suppress
from typing import NamedTuple

import psutil

_BUSY_SHARE = 0.2


class Timing(NamedTuple):
    seconds: float
    is_waiting: bool  # On a network, a licence or a device, so many can share a CPU.


class Stopwatch:
    def __init__(self) -> None:
        self._cpu_seconds, self._began = _cpu_seconds(), time.monotonic()

    def read(self) -> Timing:
        seconds = time.monotonic() - self._began
        return Timing(seconds, _cpu_seconds() - self._cpu_seconds < _BUSY_SHARE * seconds)


def _cpu_seconds() -> float:
    """Of this process and its descendants, since the work may be a solver's."""
    us, total = psutil.Process(), 0.0
    for process in (us, *us.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])  # Its own, and its dead children's.
    return total
