"""Breaking into a job's main thread, so that it unwinds and closes its environments."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPT = signal.SIGUSR1  # Outside `interruptible` there is nothing to close, and it kills.


class _InterruptedError(BaseException):
    """Not an Exception, which would count as a fault of the environment."""


@contextmanager
def interruptible() -> Iterator[None]:
    """INTERRUPT or SIGTERM ends the block without an error. After it, both are ignored."""
    was_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        if not _is_unwinding():  # The signal is repeated, in case a bare `except` swallows it.
            raise _InterruptedError

    try:
        signal.signal(INTERRUPT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        yield
    except BaseException:  # An environment may have turned it into an error of its own.
        if not was_interrupted:
            raise
    finally:
        signal.signal(INTERRUPT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: None)  # A new child would inherit SIG_IGN.


def _is_unwinding() -> bool:
    error = sys.exception()
    while error and not isinstance(error, _InterruptedError):
        error = error.__context__
    return error is not None
