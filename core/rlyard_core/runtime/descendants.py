"""Ending what a dead process had started, though nothing leads from it to them any more.

They are still in its process group or, if they left that, have inherited its variable.
"""

import os
import secrets
import signal
from collections.abc import Mapping
from contextlib import suppress

import psutil

_VARIABLE = "RLYARD_ANCESTOR"


def new_mark() -> str:
    return secrets.token_hex(16)


def lead(mark: str) -> None:
    """Make what this process starts from now on recognisable."""
    os.setpgid(0, 0)
    os.environ[_VARIABLE] = mark


def kill(marks: Mapping[int, str]) -> None:
    """`marks` goes from each leader's process id to its mark."""
    for leader in marks:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
    for process in psutil.process_iter() if marks else ():
        with suppress(psutil.Error, OSError):
            if process.environ().get(_VARIABLE) in marks.values():
                process.kill()
