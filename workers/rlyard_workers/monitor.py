"""Following a job process while it runs: recording its reports, and holding it to its deadlines."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_store.scheduling.leases import LeaseLostError
from rlyard_workers.code.workspace import INSTALL_SECONDS
from rlyard_workers.messages import (
    Compiling,
    Ended,
    Installed,
    Message,
    Order,
    Played,
    Started,
)
from rlyard_workers.processes.tree import ProcessTree
from rlyard_workers.recorder import Recorder

_FLUSH_SECONDS = 1.0
_FLUSH_CHARACTERS = 1_000_000  # Keeps each transaction small, even in a flood of output.
_STOP_GRACE_SECONDS = 20.0
_CLOSE_SECONDS = 30.0  # For a job that has ended by itself to close its environments.
_COMPILE_SECONDS = 1200.0
_LEAST_START_SECONDS = 60.0  # Importing torch on a busy machine is no stall.


class Reports(Protocol):
    """What takes the messages that are particular to one kind of work."""

    def take(self, message: Message, tree: ProcessTree) -> None: ...

    def poll(self) -> None:
        """Write what is due. The time that this takes is not held against the process."""


class Monitor:
    """The listener of one job process. It waits for the database, but for nothing else."""

    def __init__(
        self,
        recorder: Recorder,
        reports: Reports,
        stop_asked: threading.Event,
        stall_seconds: float,
        *,
        installs: bool,
    ) -> None:
        self._recorder, self._reports, self._stop_asked = recorder, reports, stop_asked
        self._stall_seconds, self._is_installing = stall_seconds, installs
        self.has_started = self._is_training = self._is_compiling = False
        self._ended: Ended | None = None
        self._is_killed = False
        self._stop_deadline: float | None = None
        self._stall_deadline = time.monotonic() + self._patience
        self._flush_at = 0.0

    def follow(self, tree: ProcessTree, order: Order) -> Ended:
        """Give the process its order, and listen until it has exited."""
        self._tree = tree
        tree.send(order)
        status = tree.listen(self, self._recorder.output)
        if self._ended is None:
            return Ended(fault=self._explain_death(status))
        if status and not self._is_killed:
            death = Fault.of_dead_process("The job process", status)
            how = f"The job process exited with status {status}." if status > 0 else death.message
            self._recorder.output.note(f"{how} It was only closing, so its result stands.")
        return self._ended

    def stall(self) -> Ended | None:
        """The outcome, if the process has been silent for too long."""
        if time.monotonic() <= self._stall_deadline:
            return None
        if self._is_installing:
            message = f"Installing requirements.txt took more than {INSTALL_SECONDS:,g} s."
            return Ended.by(FaultCode.INSTALL_FAILED, message)
        limit = "stall_seconds"
        if self._patience > self._stall_seconds:
            stage = "compiling" if self._is_compiling else "starting"
            limit = f"the limit while {stage}, unless stall_seconds is longer"
        message = (
            f"The job made no progress for {self._patience:g} s ({limit}). If the environment "
            "hung, env.step_timeout_seconds and env.max_restarts let a job survive it."
        )
        return Ended.by(FaultCode.STALLED, message)

    def on_message(self, message: Message) -> None:
        if self._is_killed:  # It may run on for a moment, but its outcome is settled.
            return
        match message:
            case Installed():
                self._is_installing = False
                self._recorder.installed(message)
            case Compiling():
                self._is_compiling = not message.is_done
            case Ended():
                self._ended = self._ended or message
            case _:
                self._is_training |= isinstance(message, Started)
                self.has_started |= isinstance(message, Started | Played)
                self._reports.take(message, self._tree)
        self._stall_deadline = time.monotonic() + self._patience

    def on_tick(self) -> None:
        if self._recorder.abandoned:
            raise LeaseLostError
        if not self._is_killed:
            self._enforce()
        with self._off_the_clock():
            self._reports.poll()
            unwritten = sum(len(line.text) for line in self._recorder.output.pending)
            if time.monotonic() >= self._flush_at or unwritten > _FLUSH_CHARACTERS:
                self._recorder.flush()
                self._flush_at = time.monotonic() + _FLUSH_SECONDS

    @property
    def _patience(self) -> float:
        """How long the process may be silent, at this stage of its life."""
        if self._ended:
            return _CLOSE_SECONDS
        if self._is_installing:
            return INSTALL_SECONDS
        if self._is_compiling:
            return max(self._stall_seconds, _COMPILE_SECONDS)
        return max(self._stall_seconds, 0 if self.has_started else _LEAST_START_SECONDS)

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """The time that our own writes take is not held against the job."""
        began = time.monotonic()
        yield
        taken = time.monotonic() - began
        self._stall_deadline += taken
        if self._stop_deadline is not None:
            self._stop_deadline += taken

    def _enforce(self) -> None:
        if self._stop_asked.is_set() and self._stop_deadline is None:
            self._stop_deadline = time.monotonic() + _STOP_GRACE_SECONDS
            self._tree.ask_to_stop()
        is_overdue = not self._ended and time.monotonic() > (self._stop_deadline or math.inf)
        if not ((stall := self.stall()) or is_overdue):
            return
        output, was_closing = self._recorder.output, bool(self._ended)
        if was_closing:
            output.note(
                "The job process hung, and was killed. It was only closing, so its result stands."
            )
        elif is_overdue:
            self._ended = Ended()
            output.note(
                f"The job did not stop within {_STOP_GRACE_SECONDS:g} s and was interrupted, so it "
                "will resume from an earlier checkpoint."
            )
        elif stall and (fault := stall.fault):
            stacks = self._tree.stacks(output)
            self._ended = Ended(
                fault=Fault(code=fault.code, message=fault.message, traceback=stacks)
            )
        self._is_killed = True
        self._tree.kill(at_once=was_closing)

    def _explain_death(self, status: int) -> Fault:
        fault = Fault.of_dead_process("The job process", status)
        if not self.has_started:
            fault.message += " It had not taken a step."
            return fault
        if self._is_training:  # An evaluation counts episodes instead, over all its processes.
            fault.message += f" The last step reported was {self._recorder.step:,}."
        if fault.code == FaultCode.CRASHED:
            fault.message += (
                " If the environment is at fault, env.max_restarts lets a job survive this."
            )
        return fault
