"""Where compiled kernels are kept, so that an install compiles them only once."""

import fcntl
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numba
from platformdirs import user_cache_path


class KernelCache:
    """A folder for one version of the kernels on one kind of processor.

    Numba's own choice of folder would not do: it misses a change in a function that a cached one
    calls, and cannot read from a folder that it may not write to.
    """

    def __init__(self, fingerprint: str, names: list[str]) -> None:
        self._names = names
        name = "kernels-" + hashlib.sha256(fingerprint.encode()).hexdigest()[:16]
        self._folders = [parent / name for parent in _parents()]

    @property
    def is_complete(self) -> bool:
        return all(map(self._folder_with, self._names))

    def writable_folder(self) -> Path:
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        raise OSError(
            f"none of {', '.join(str(each.parent) for each in self._folders)} is writable"
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Of several processes that start at once, one compiles and the others wait for it."""
        with (self.writable_folder() / "lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def attach(self, dispatcher: Any, name: str) -> bool:
        """Have Numba load the function from here, if it is stored."""
        if folder := self._folder_with(name):
            _cache_in(folder, dispatcher)
        return folder is not None

    @contextmanager
    def storing(self, dispatcher: Any, name: str) -> Iterator[None]:
        """Compile the function within this."""
        folder = self.writable_folder()
        for damaged in folder.glob(f"{name}-*"):
            damaged.unlink()
        _cache_in(folder, dispatcher)
        yield
        (folder / f"{name}.done").touch()

    def _folder_with(self, name: str) -> Path | None:
        return next((each for each in self._folders if os.access(each / f"{name}.done", 0)), None)


def _parents() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen).absolute()
        return
    yield Path(__file__).with_name("__pycache__")
    yield user_cache_path("rlyard")


def _cache_in(folder: Path, dispatcher: Any) -> None:
    """The setting is put back, since an environment may have Numba functions of its own."""
    config: Any = numba.config
    before, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}._Locator"
    _Locator.folder = folder
    try:
        dispatcher.enable_caching()
    finally:
        config.CACHE_LOCATOR_CLASSES = before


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
        return sys.version

    def get_disambiguator(self) -> str:
        return "0"
