"""Running a job process for one short task, such as an export."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_workers.code.workspace import INSTALL_SECONDS
from rlyard_workers.messages import Ended, Installed, Message, Order
from rlyard_workers.processes.environment import hardware_variables
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.processes.output import Output
from rlyard_workers.processes.tree import ProcessTree


class StoppedError(Exception):
    """The worker is stopping."""


class Errand:
    """One order that has a time limit and no log. Only how it ends is of interest."""

    def __init__(self, name: str, seconds: float, stopping: threading.Event) -> None:
        self._name, self._seconds, self._stopping = name, seconds, stopping
        self._deadline = 0.0
        self._ended: Ended | None = None

    def run(
        self,
        launcher: Launcher,
        order: Order,
        scratch: Path,
        *,
        gpus: Sequence[str] = (),
        prelude: Sequence[str] = (),
        own: dict[str, str] | None = None,
    ) -> Fault | None:
        """Returns what went wrong. Raises StoppedError once `stopping` is set.

        `own` has the variables of the job whose code it runs.
        """
        self._deadline = time.monotonic() + self._seconds + (INSTALL_SECONDS if prelude else 0)
        hardware = hardware_variables(threads=1, gpus=gpus)
        try:
            tree = ProcessTree(launcher, scratch, hardware, own or {}, prelude, self.on_tick)
            with closing(tree):
                tree.send(order)
                status = tree.listen(self, Output(max_lines=0, max_bytes=0))
        except TimeoutError:
            return Fault(code=FaultCode.STALLED, message=f"{self._name} took too long.")
        if self._ended is None:
            return Fault.of_dead_process(f"{self._name}'s process", status)
        return self._ended.fault

    def on_message(self, message: Message) -> None:
        if isinstance(message, Installed):
            self._deadline = time.monotonic() + self._seconds
        elif isinstance(message, Ended):
            self._ended = message

    def on_tick(self) -> None:
        if self._stopping.is_set():
            raise StoppedError
        if time.monotonic() > self._deadline:
            raise TimeoutError
