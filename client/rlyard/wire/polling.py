"""Asking again and again, for a job or a study to end or for an export to be made."""

import time
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from rlyard.errors import ApiError, LimitError, UnavailableError, UnreachableError
from rlyard_schemas.errors import RefusalCode

EXPORT_SECONDS = 90.0  # The service holds a request for up to 50 while a worker exports.

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0
_OUTAGE_SECONDS = 60.0


class _State(Protocol):
    @property
    def active(self) -> bool: ...


class _Work(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def state(self) -> _State: ...


Result = TypeVar("Result")
Work = TypeVar("Work", bound=_Work)


def poll(work: Work, refresh: Callable[[], object], timeout: float | None) -> Iterator[Work]:
    """Yield it while it is active, often at first. This rides out a restart of the service."""
    started = answered = time.monotonic()
    while True:
        try:
            refresh()
        except (UnreachableError, UnavailableError, LimitError):
            if time.monotonic() - answered > _OUTAGE_SECONDS:
                raise
        else:
            answered = time.monotonic()
            yield work
            if not work.state.active:
                return
        waited = time.monotonic() - started
        if timeout is not None and waited > timeout:
            kind = type(work).__name__
            raise TimeoutError(f"{kind} {work.id} is still {work.state} after {timeout:g} s.")
        time.sleep(min(max(waited / 10, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))


def when_ready(call: Callable[[], Result]) -> Result:
    """An export that must first install requirements may outlast one request."""
    while True:
        try:
            return call()
        except ApiError as error:
            if error.code != RefusalCode.NOT_READY:
                raise
        time.sleep(1)
