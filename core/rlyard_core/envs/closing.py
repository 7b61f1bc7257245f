"""Closing copies, or batches of them, so that one that fails or hangs keeps no other open."""

import logging
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rlyard_core.errors import USER_FAULTS, headline
from rlyard_core.runtime.orphans import uninterrupted

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 2.0


@uninterrupted()
def close_envs(envs: Iterable[Any]) -> None:
    """In this thread, as simulators may need, until that is slow: then the rest side by side."""
    waiting, helpers = deque(envs), []

    def close_next() -> None:
        with suppress(IndexError):
            _close(waiting.popleft())

    def hurry() -> None:
        log.warning("Waiting for close() of an environment.")
        for _ in range(len(waiting)):
            helpers.append(threading.Thread(target=close_next, daemon=True))
            helpers[-1].start()

    timer = threading.Timer(_PATIENCE_SECONDS, hurry)
    timer.daemon = True
    timer.start()
    while waiting:
        close_next()
    timer.cancel()
    timer.join()
    for helper in helpers:
        helper.join()


def _close(env: Any) -> None:
    try:
        env.close()
    except USER_FAULTS as error:
        log.warning("close() of an environment failed with %s", headline(error))
