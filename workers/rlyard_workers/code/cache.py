"""The folders that requirements are installed into, shared by a machine's jobs and workers.

A virtual environment cannot be moved, so it is built in place and marked when it is complete.
Locks are the kernel's, and go with the process that held them, however it ends.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_UNUSED_SECONDS = 30 * 24 * 3600
_COMPLETE = "complete"


class Entry:
    def __init__(self, root: Path, key: str) -> None:
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.folder = root / key

    def hold(self) -> None:
        """Keep it from being pruned until this process ends, whatever it executes next."""
        descriptor = os.open(self.folder.with_suffix(".use"), os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        os.set_inheritable(descriptor, True)
        os.utime(descriptor)

    def is_complete(self) -> bool:
        return (self.folder / _COMPLETE).exists()

    @contextmanager
    def building(self) -> Iterator[int]:
        """One process at a time. Gives the lock, for pip to hold too, in case it outlives us."""
        with self.folder.with_suffix(".build").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print("Waiting for another job, which is installing the same requirements.")
                fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield lock.fileno()
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)  # A build's stray daemon may have inherited it.

    def mark_complete(self) -> None:
        (self.folder / _COMPLETE).touch()

    def clear(self) -> None:
        (self.folder / _COMPLETE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def prune(root: Path) -> None:
    """Delete what no job has used for a long time. Lock files stay, since others may wait there."""
    for path in root.glob("*.use"):
        if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
            with closing(path.open("a")) as lock, suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                Entry(root, path.stem).clear()
