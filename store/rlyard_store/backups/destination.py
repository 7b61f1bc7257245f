"""Writing a file that appears whole or not at all, and that only its owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rlyard_store.backups.archive import BackupError


@contextmanager
def new_private_file(path: Path, *, replace: bool) -> Iterator[IO[bytes]]:
    _check_place(path, replace)
    handle, partial = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        _check_place(path, replace)  # Again, since hours may have passed.
        Path(partial).replace(path)
        _sync_folder(path.parent)
    finally:
        Path(partial).unlink(missing_ok=True)


def _check_place(path: Path, replace: bool) -> None:
    if not path.parent.is_dir():
        raise BackupError(f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise BackupError(f"{path} is not a file. Name a new file, or - for standard output.")
    if path.exists() and not replace:
        raise BackupError(f"{path} exists. Name another file, or replace it with --force.")


def _sync_folder(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
