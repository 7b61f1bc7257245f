"""Limiting how often each caller may call."""

import math
import threading
import time

from rlyard_schemas.errors import RefusalCode, RefusalError

_BURST_SECONDS = 2
_MOST_REMEMBERED = 10_000


class Pace:
    """A leaky bucket for each caller, kept as the moment at which it will be empty."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._empty_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def count(self, caller: str) -> None:
        now, cost = time.monotonic(), 1 / self._per_second
        with self._lock:
            backlog = max(self._empty_at.pop(caller, now) - now, 0)
            wait = backlog - max(_BURST_SECONDS - cost, 0)
            self._empty_at[caller] = now + backlog + (0 if wait > 0 else cost)
            if len(self._empty_at) > _MOST_REMEMBERED:
                del self._empty_at[next(iter(self._empty_at))]
        if wait > 0:
            limit = f"{self._per_second:g} a second (RLYARD_MAX_REQUESTS_PER_SECOND)"
            detail = f"Too many requests. The limit is {limit}."
            raise RefusalError(RefusalCode.RATE_LIMITED, detail, retry_after=math.ceil(wait))
