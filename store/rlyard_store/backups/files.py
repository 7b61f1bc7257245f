"""Going through all of a service's files, in memory that does not grow with their number."""

import sqlite3
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, TypeVar

from rlyard_store.named_files import NamedFile
from rlyard_store.objects import StoredFile

_AT_ONCE = 4
_IN_MEMORY_BYTES = 2**20

Item = TypeVar("Item")
Result = TypeVar("Result")


class FileList:
    """A list on disk that has each key once, so that no transaction stays open while it is used."""

    def __init__(self) -> None:
        self._scratch = sqlite3.connect("")  # A temporary file, which SQLite removes.
        self._scratch.execute("CREATE TABLE f (key PRIMARY KEY, size, sha256, owner) WITHOUT ROWID")

    def extend(self, named: Iterable[NamedFile]) -> None:
        rows = ((*each.file, each.owner) for each in named)
        self._scratch.executemany("INSERT OR IGNORE INTO f VALUES (?, ?, ?, ?)", rows)

    def __iter__(self) -> Iterator[NamedFile]:
        for *file, owner in self._scratch.execute("SELECT * FROM f ORDER BY key"):
            yield NamedFile(StoredFile(*file), owner)

    def close(self) -> None:
        self._scratch.close()


def spool() -> IO[bytes]:
    """A temporary file with no name, so that even a killed process leaves nothing behind."""
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with a few calls at once, since each mostly waits for the storage."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == _AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
