"""The signals that ask a command to end."""

import signal
from collections.abc import Callable


def on_ending_signals(handler: Callable[[int, object], None]) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, handler)
