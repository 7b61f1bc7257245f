"""The signals that ask a command to end."""

import signal
from collections.abc import Callable


def on_ending_signals(handler: Callable[[int, object], None]) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, handler)


def interrupt_on_signals() -> list[int]:
    """Make the first request to end raise KeyboardInterrupt. Returns the list that notes it."""
    received: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:
            raise KeyboardInterrupt

    on_ending_signals(on_signal)
    return received
