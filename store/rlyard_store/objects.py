"""Files that are too large for the database."""

import errno
import hashlib
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from rlyard_store import s3
from rlyard_store.settings import SetupError

# Shows that this is the database's storage, so that a missing file is really lost.
MARKER = "marker"

_NO_SPACE = re.compile(rf"\(os error ({errno.ENOSPC}|{errno.EDQUOT})\)|507 Insufficient Storage")


class StoredFile(NamedTuple):
    key: str
    size: int
    sha256: str


class StorageError(Exception):
    """The store failed. It may work again later."""


class StorageFullError(StorageError):
    """The store's disk is full."""


class DamagedFileError(Exception):
    """A file is missing, or is not what was stored."""


class MissingFileError(DamagedFileError):
    """A file is not in the storage at all."""


class Objects:
    def __init__(
        self, url: str, deployment_id: str, must_stay: Callable[[], bool] = lambda: False
    ) -> None:
        """`must_stay` says whether files that have lost their rows are to be kept for now."""
        self._must_stay = must_stay
        self._store: LocalStore | S3Store
        self._slow_uploads: S3Store | None = None
        if url.startswith("s3://"):
            self._store, self._slow_uploads = s3.connect(url, deployment_id)
        else:
            self._store = _folder(url, deployment_id)
        self.folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._resting_until = 0.0

    def mark(self) -> None:
        with _translated():
            self._store.put(MARKER, b"rlyard\n")

    def is_marked(self) -> bool:
        with _translated(), suppress(FileNotFoundError):
            self._store.get(MARKER).bytes()  # The answer to a HEAD would not say what is wrong.
            return True
        return False

    def upload(self, path: Path, key: str) -> StoredFile:
        with _translated(), path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            self.put(key, path, file.tell())
            return StoredFile(key, file.tell(), digest)

    def put(self, key: str, content: Path | IO[bytes], size: int) -> None:
        """Like `upload`, for content whose checksum is known."""
        store = self._store
        if self._slow_uploads and size > s3.SMALL_UPLOAD_BYTES:
            self.is_marked()  # Finds out sooner if the server is silent.
            store = self._slow_uploads
        with _translated():
            store.put(key, content, max_concurrency=s3.PARTS_AT_ONCE)

    def copy(self, stored: StoredFile, key: str) -> StoredFile:
        with _translated():
            try:
                self._store.copy(stored.key, key)
            except FileNotFoundError:
                raise self._missing(stored) from None
        return stored._replace(key=key)

    def download(self, stored: StoredFile, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.chunks(stored))

    def read(self, stored: StoredFile) -> bytes:
        return b"".join(self.chunks(stored))

    def is_intact(self, stored: StoredFile) -> bool:
        with suppress(DamagedFileError):
            return sum(map(len, self.chunks(stored))) == stored.size
        return False

    def delete(self, keys: Iterable[str]) -> None:
        """Call this after the commit that drops their rows. The sweeper gets any that must stay."""
        if (keys := list(keys)) and not self._must_stay():
            self.erase(keys)

    def erase(self, keys: Iterable[str]) -> None:
        """Delete at once, whatever a backup may need."""
        for key in keys:
            with _translated(), suppress(FileNotFoundError):
                self._store.delete(key)

    def delete_all(self, prefix: str) -> None:
        """A try that failed slowly is not soon repeated, since a caller may have thousands."""
        if (began := time.monotonic()) < self._resting_until:
            raise StorageError("it failed a moment ago")
        try:
            self.delete(self.keys(prefix))
        except StorageError:
            self._resting_until = began + 3 * (time.monotonic() - began)
            raise

    def keys(self, prefix: str) -> list[str]:
        return [key for key, _ in self.ages(prefix)]

    def ages(self, prefix: str) -> Iterator[tuple[str, float]]:
        """Each key, with the time at which it was written."""
        with _translated():
            for page in self._store.list(prefix, chunk_size=1000):
                yield from ((found["path"], found["last_modified"].timestamp()) for found in page)

    def chunks(self, stored: StoredFile) -> Iterator[bytes]:
        """Damage is raised only after the last."""
        digest = hashlib.sha256()
        with _translated():
            try:
                result = self._store.get(stored.key)
            except FileNotFoundError:
                raise self._missing(stored) from None
            for chunk in map(bytes, result):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != stored.sha256:
            raise DamagedFileError(f"{stored.key} does not match its checksum")

    def _missing(self, stored: StoredFile) -> Exception:
        if self.is_marked():
            return MissingFileError(f"{stored.key} is missing")
        return StorageError("it holds none of this database's files; is it mounted?")


def _folder(url: str, deployment_id: str) -> LocalStore:
    if "://" in url.removeprefix("file://"):
        raise SetupError("RLYARD_STORAGE_URL must be a folder, or s3://BUCKET/PREFIX.")
    folder = Path(url.removeprefix("file://")).expanduser() / deployment_id
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return LocalStore(folder, automatic_cleanup=True)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        kind = StorageFullError if _NO_SPACE.search(str(error)) else StorageError
        raise kind(s3.describe(error)) from error
