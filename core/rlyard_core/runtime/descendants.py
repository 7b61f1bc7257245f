"""Ending what a dead process had started, though nothing leads from it to them any more.

They are still in its process group, have inherited its variable, or were seen while it lived.
"""

import os
import secrets
import signal
from contextlib import suppress

import psutil

_VARIABLE = "RLYARD_ANCESTOR"


def lead(mark: str) -> None:
    """Make what this process starts from now on recognisable."""
    os.setpgid(0, 0)
    os.environ[_VARIABLE] = mark


class Descendants:
    """Of the process that calls `lead` with this `mark`."""

    def __init__(self) -> None:
        self.mark = secrets.token_hex(16)
        self._seen: set[psutil.Process] = set()  # psutil does not take a reused id for the same.

    def look(self, leader: int) -> None:
        with suppress(psutil.Error):
            self._seen.update(psutil.Process(leader).children(recursive=True))

    def kill(self, leader: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process in self._seen or process.environ().get(_VARIABLE) == self.mark:
                    process.kill()
