"""Starting a job, a study or an evaluation, and cancelling it if the command is ended."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rlyard.cli import display
from rlyard.cli.connection import connect_to_train
from rlyard.cli.signals import on_ending_signals
from rlyard.client import Client
from rlyard.errors import ConflictError
from rlyard.evaluation import Evaluation
from rlyard.installation import require_training_libraries
from rlyard.job import Job
from rlyard.study import Study
from rlyard.wire.transport import find_service

Work = TypeVar("Work", bound=Job | Study | Evaluation)


@contextmanager
def attend(
    start: Callable[[Client], Work], follow: Callable[[Work], None], what_is_kept: str
) -> Iterator[Work]:
    """Gives it once it has stopped, while its service is still there to ask."""
    if not find_service():
        require_training_libraries()  # Before anything is queued that no worker would take.
    interrupted = _interrupt_on_signals()
    with connect_to_train() as (client, provide_worker):
        work = start(client)
        try:
            display.say(f"Submitted {work.id}.")
            provide_worker(work)
            follow(work)
        finally:
            # Not an `except`: if the terminal has gone, failing to draw replaces the interrupt.
            if interrupted:
                with suppress(ConflictError):  # It has just finished.
                    work.cancel()
                    display.say(f"Cancelled {work.id}. {what_is_kept}")
        yield work


def _interrupt_on_signals() -> list[int]:
    """Make the first request to end raise KeyboardInterrupt. Returns the list that notes it."""
    received: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:
            raise KeyboardInterrupt

    on_ending_signals(on_signal)
    return received
