"""The key or token that a request carries. A token is short-lived, so each request asks anew."""

import os
from collections.abc import Callable
from pathlib import Path

from rlyard.errors import RlyardError

ApiKey = str | Callable[[], str] | None


def key_source(api_key: ApiKey) -> Callable[[], str]:
    """From `api_key`, or else RLYARD_API_KEY, or else the file that RLYARD_API_KEY_FILE names."""
    if callable(api_key):
        return lambda: _tidy(api_key())
    key = _tidy(api_key or os.environ.get("RLYARD_API_KEY", ""))
    if not key and (path := os.environ.get("RLYARD_API_KEY_FILE", "").strip()):
        return _KeyFile(Path(path).expanduser().absolute()).read
    return lambda: key


class _KeyFile:
    """While the file is empty or missing, as when it is being rewritten, its last key is used."""

    def __init__(self, path: Path) -> None:
        self._path, self._last = path, ""

    def read(self) -> str:
        try:
            key, trouble = _tidy(self._path.read_text(errors="replace")), "It is empty"
        except OSError as error:
            key, trouble = "", str(error.strerror)
        self._last = key or self._last
        if not self._last:
            raise RlyardError(
                f"Cannot read a key from {self._path} (RLYARD_API_KEY_FILE): {trouble}."
            )
        return self._last


def _tidy(key: object) -> str:
    if not isinstance(key, str):
        raise RlyardError(f"The API key must be text, not {type(key).__name__}.")
    if not ((key := key.strip()).isascii() and key.isprintable()):
        raise RlyardError("The API key holds characters that no key has. Copy it again.")
    return key
