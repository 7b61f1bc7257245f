"""Ending what an environment leaves running, in a process that has no keeper to do so."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from rlyard_workers.job_process.fork_server import helper_pids
from rlyard_workers.processes.family import adopt_orphans, is_alive, kill_all

_EXIT_SECONDS = 1.0  # For one that `close()` told to end, and did not wait for.


@contextmanager
def killing_leftovers() -> Iterator[list[str]]:
    """Kills the processes that the block leaves running, and adds their names to the list.

    It takes over SIGTERM and SIGHUP for good. Outside Linux, it misses those that are orphans.
    """
    adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    earlier = set(psutil.Process().children())  # A shell may have given us some.
    names: list[str] = []
    try:
        yield names
        deadline = time.monotonic() + _EXIT_SECONDS
        while _descendants(earlier) and time.monotonic() < deadline:
            time.sleep(0.01)
        for process in _descendants(earlier):
            with suppress(psutil.Error):
                names.append(process.name())
    finally:
        kill_all(lambda: _descendants(earlier))


def _descendants(spared: set[psutil.Process]) -> list[psutil.Process]:
    """Those that are alive, less multiprocessing's own, and the `spared` children's families."""
    found: list[psutil.Process] = []
    for child in set(psutil.Process().children()) - spared:
        with suppress(psutil.Error):
            found += [child, *child.children(recursive=True)]
    return [each for each in found if each.pid not in helper_pids() and is_alive(each)]
