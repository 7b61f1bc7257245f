"""The folder of the embedded service, and how a client finds the service that runs in it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path

_ADDRESS_FILE = "address"
_LOCK_TRIES = 20


def default_home() -> Path:
    return Path(os.environ.get("RLYARD_HOME") or "~/.rlyard").expanduser()


@contextmanager
def announce(home: Path, url: str) -> Iterator[None]:
    """Publish a service's address for as long as the block lasts.

    The file counts only while it is locked, so a service that is killed leaves no stale address.
    """
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (home / _ADDRESS_FILE).open("a") as file:
        for _ in range(_LOCK_TRIES):  # A client holds the lock for an instant while it looks.
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.05)
        else:
            raise FileExistsError(f"rlyard already serves {home} at {local_url(home)}.")
        file.truncate(0)
        print(url, file=file, flush=True)
        yield


def local_url(home: Path) -> str | None:
    try:
        with (home / _ADDRESS_FILE).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip() or None
    except (FileNotFoundError, NotADirectoryError):
        pass
    return None


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
