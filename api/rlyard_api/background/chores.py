"""Doing something again and again, in a thread, whatever goes wrong with it."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


class Chores:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, chore: Callable[[], None], first: float, period: float) -> None:
        def repeat() -> None:
            delay = first
            while not self._stopping.wait(delay):
                delay = period
                try:
                    chore()
                except Exception as error:
                    log.warning("The %s failed, and will try again: %s", name, error)

        self._threads.append(threading.Thread(target=repeat, name=name, daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=1)  # A chore can be cut off at any point.
