"""Files that are too large for the database."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from obstore.exceptions import BaseError
from obstore.store import LocalStore

from rlyard_store.settings import SetupError


class StoredFile(NamedTuple):
    key: str
    size: int
    sha256: str


class StorageError(Exception):
    """The store failed. It may work again later."""


class DamagedFileError(Exception):
    """A file is missing, or is not what was stored."""


class Objects:
    def __init__(self, url: str) -> None:
        if "://" in url.removeprefix("file://"):
            raise SetupError("RLYARD_STORAGE_URL must be a folder.")
        folder = Path(url.removeprefix("file://")).expanduser()
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._store = LocalStore(folder, automatic_cleanup=True)

    def upload(self, path: Path, key: str) -> StoredFile:
        with _translated(), path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            self._store.put(key, path)
            return StoredFile(key, file.tell(), digest)

    def download(self, stored: StoredFile, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self._chunks(stored))

    def read(self, stored: StoredFile) -> bytes:
        return b"".join(self._chunks(stored))

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with _translated(), suppress(FileNotFoundError):
                self._store.delete(key)

    def keys(self, prefix: str) -> list[str]:
        with _translated():
            return [found["path"] for page in self._store.list(prefix) for found in page]

    def _chunks(self, stored: StoredFile) -> Iterator[bytes]:
        digest = hashlib.sha256()
        with _translated():
            try:
                result = self._store.get(stored.key)
            except FileNotFoundError:
                raise DamagedFileError(f"{stored.key} is missing") from None
            for chunk in map(bytes, result):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != stored.sha256:
            raise DamagedFileError(f"{stored.key} does not match its checksum")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise StorageError(str(error).splitlines()[0]) from error
