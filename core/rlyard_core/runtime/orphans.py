"""How a child stops in the middle of a step, and closes its copies, once nobody waits for it."""

import select
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNAL = signal.SIGUSR2
_AGAIN_SECONDS = 1.0  # An environment may catch the error, and carry on.

_shields: list[object] = []


class OrphanedError(BaseException):
    """The parent has closed its end of the pipe, or is gone."""


def interrupt_when_orphaned(pipe: int) -> None:
    """Raise OrphanedError in the main thread, from when the other end is closed."""

    def watch() -> None:
        poller = select.poll()
        poller.register(pipe, select.POLLHUP)
        poller.poll()
        while True:
            time.sleep(_AGAIN_SECONDS / 10)  # An idle child finds out by itself meanwhile.
            signal.pthread_kill(main, _SIGNAL)
            time.sleep(_AGAIN_SECONDS)

    def interrupt(*_: object) -> None:
        if not _shields:
            raise OrphanedError

    main = threading.get_ident()
    signal.signal(_SIGNAL, interrupt)
    threading.Thread(target=watch, name="orphan watch", daemon=True).start()


@contextmanager
def uninterrupted() -> Iterator[None]:
    _shields.append(None)
    try:
        yield
    finally:
        _shields.pop()
