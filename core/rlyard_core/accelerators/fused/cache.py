"""Where compiled kernels are kept, so that an install compiles them only once."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numba
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

_SEAL = "checksum"


class KernelCache:
    """All the kernels of one version, for one kind of processor.

    Numba's own cache would not do: it misses a change in a function that a cached one calls,
    cannot read from a folder that it may not write to, and runs whatever a damaged file holds.
    """

    def __init__(self, fingerprint: str) -> None:
        name = "kernels-" + hashlib.sha256(fingerprint.encode()).hexdigest()[:16]
        self._folders = [parent / name for parent in _parents()]

    def find(self) -> Path | None:
        """The first folder that was filled, and has not changed since."""
        for folder in self._folders:
            with suppress(OSError):
                if (folder / _SEAL).read_bytes() == _checksum(folder):
                    return folder
        return None

    @contextmanager
    def locked(self) -> Iterator[Path]:
        """The first folder that can be written to, once no other process is filling it."""
        for folder in self._folders:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                lock = (folder / "lock").open("a")
            except OSError:
                continue
            with lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield folder
            return
        raise OSError(f"cannot write to {' or '.join(str(each.parent) for each in self._folders)}")


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    for leftover in _compiled_files(folder):
        leftover.unlink()
    yield
    (folder / _SEAL).write_bytes(_checksum(folder))


def cache_in(folder: Path, dispatcher: Any) -> None:
    """Have Numba load or store this function here. An environment's own are unaffected."""
    config: Any = numba.config
    before, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}._Locator"
    _Locator.folder = folder
    try:
        dispatcher._cache = _FunctionCache(dispatcher.py_func)  # type: ignore[no-untyped-call]
    finally:
        config.CACHE_LOCATOR_CLASSES = before


def _parents() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen).absolute()]
    return [Path(__file__).with_name("__pycache__"), user_cache_path("rlyard")]


def _compiled_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.nb[ci]"))


def _checksum(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, _compiled_files(folder)))).digest()


class _FunctionCache(FunctionCache):
    """Numba's cache of one function, but willing to load what another processor compiled."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """The folder's name covers the rest of Numba's key: the processor and the source."""
        return signature


class _Locator:
    """What `NUMBA_CACHE_LOCATOR_CLASSES` expects. The folder's name already says what is in it."""

    folder: Path

    def __init__(self) -> None:
        self._path = str(self.folder)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self:
        return cls()

    def ensure_cache_path(self) -> None:
        pass

    def get_cache_path(self) -> str:
        return self._path

    def get_source_stamp(self) -> str:
        return ""

    def get_disambiguator(self) -> str:
        return "0"
