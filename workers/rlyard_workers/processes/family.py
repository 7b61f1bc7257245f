"""Finding a job's processes by what they inherit from it.

A keeper on Linux needs none of this, since orphans become its own children. This serves macOS, and
a job whose keeper was killed. It misses an orphan that has left the job's session and also cleared
its environment.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

KILL_SECONDS = 5.0  # A process that is another user's, or stuck in a driver, is given up on.
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> bool:
    """Become the parent of any descendant that loses its own, and say whether that is possible."""
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    is_linux = sys.platform == "linux"
    return is_linux and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments)


def temporary_folder(scratch: Path) -> Path:
    """The job's TMPDIR, which no other process has."""
    return scratch / "tmp"


def kill_each(processes: Iterable[psutil.Process]) -> None:
    """psutil spares a process that has only taken over the id of one of these."""
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def kill_all(find: Callable[[], list[psutil.Process]]) -> None:
    """In rounds, since one may start another in the meantime."""
    deadline = time.monotonic() + KILL_SECONDS
    while (found := find()) and time.monotonic() < deadline:
        kill_each(found)
        time.sleep(0.01)


class Family:
    """The processes that have a job's session or its TMPDIR, and their descendants."""

    def __init__(self, job: int, scratch: Path) -> None:
        self._session, self._leader = job, _process_with(job)
        self._temporary = str(temporary_folder(scratch))

    def members(self) -> list[psutil.Process]:
        """Those that are alive, with the job process first."""
        has_session = _process_with(self._session) in (None, self._leader)  # Ids are reused.
        found: set[psutil.Process] = set()
        for process in filter(None, map(_process_with, psutil.pids())):
            with suppress(psutil.Error, OSError):
                if process not in found and (
                    (has_session and os.getsid(process.pid) == self._session)
                    or process.environ().get("TMPDIR") == self._temporary
                ):
                    found |= {process, *process.children(recursive=True)}
        return sorted(filter(is_alive, found), key=lambda each: (each != self._leader, each.pid))

    def kill(self) -> None:
        kill_all(self.members)


def _process_with(pid: int) -> psutil.Process | None:
    with suppress(psutil.Error):
        return psutil.Process(pid)
    return None


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
