"""Seeing one attempt through: starting its process, listening to it, and judging how it ended."""

import logging
import os
import selectors
import shutil
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.database import Row
from rlyard_store.leases import Lease, LeaseLostError
from rlyard_store.objects import StorageError
from rlyard_store.store import Store
from rlyard_workers.messages import (
    Assignment,
    Checkpointed,
    Collected,
    Ended,
    Measured,
    Message,
    Progress,
    Started,
)
from rlyard_workers.process_tree import ProcessTree
from rlyard_workers.recorder import Recorder

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_FLUSH_SECONDS = 1.0
_STOP_GRACE_SECONDS = 20.0
_LEAST_START_SECONDS = 60.0  # Importing torch on a busy machine is no stall.


class Attempt:
    """`run` blocks a thread of its own. `ask_to_stop` and `abandon` are for other threads."""

    def __init__(self, store: Store, job: Row) -> None:
        self.lease = Lease(job.id, job.attempt)
        self._settings = dict(job.resolved or job.spec)
        if job.total_steps:
            self._settings["total_steps"] = job.total_steps
        self._recorder = Recorder(store, self.lease)
        self._tree: ProcessTree | None = None
        self._abandoned = False
        self._stop_asked = False
        self._stop_deadline: float | None = None
        self._stall_deadline = 0.0
        self._ended: Ended | None = None
        self._unsaved: StorageError | None = None

    def ask_to_stop(self) -> None:
        """Have the job save a checkpoint and end."""
        self._stop_asked = True

    def abandon(self) -> None:
        """The lease is lost: kill the job now, even in the middle of an upload."""
        self._abandoned = True
        if self._tree:
            self._tree.kill()

    def run(self) -> Row | None:
        """Returns the job as this attempt left it, or None if it was taken away."""
        try:
            try:
                with tempfile.TemporaryDirectory(prefix="rlyard-") as scratch:
                    ended = self._supervise(Path(scratch))
            except LeaseLostError:
                raise
            except Exception as error:
                log.exception("The supervisor of %s failed.", self.lease.job_id)
                ended = _fault(FaultCode.WORKER_ERROR, f"The worker failed: {error}.")
            return self._recorder.conclude(ended)
        except LeaseLostError:
            return None

    def _supervise(self, scratch: Path) -> Ended:
        self._spec = JobSpec.model_validate(self._settings)
        self._inbox, self._outbox = scratch / "resume", scratch / "save"
        resumes = self._recorder.fetch_checkpoint(self._inbox)
        with closing(ProcessTree(scratch, self._spec.resources.cpus)) as tree:
            self._tree = tree
            resume_from = self._inbox if resumes else None
            self._send(
                Assignment(spec=self._settings, resume_from=resume_from, save_to=self._outbox)
            )
            self._stall_deadline = time.monotonic() + max(
                self._spec.stall_seconds, _LEAST_START_SECONDS
            )
            status = self._listen(tree)
        return self._judge(status)

    def _listen(self, tree: ProcessTree) -> int:
        """Until the process has exited, and all that it sent has been handled."""
        flush_at = 0.0
        with selectors.DefaultSelector() as sources:
            sources.register(tree.output, selectors.EVENT_READ, self._read_output)
            sources.register(tree.channel.socket, selectors.EVENT_READ, self._read_messages)
            while (status := tree.exit_status()) is None:
                self._read(sources, tree, _TICK_SECONDS if len(sources.get_map()) == 2 else 0.01)
                self._enforce(tree)
                if time.monotonic() >= flush_at:
                    self._recorder.flush()
                    flush_at = time.monotonic() + _FLUSH_SECONDS
            tree.kill()
            for _ in range(100):  # Bounded, since a child that left the group may print for ever.
                if not self._read(sources, tree, 0):
                    break
        self._recorder.output.feed(b"\n")
        return status

    def _read(self, sources: selectors.BaseSelector, tree: ProcessTree, timeout: float) -> bool:
        ready = sources.select(timeout)
        for source, _ in ready:
            try:
                source.data(tree)
            except EOFError:
                sources.unregister(source.fileobj)
        return bool(ready)

    def _read_output(self, tree: ProcessTree) -> None:
        if not (data := os.read(tree.output.fileno(), 1 << 16)):
            raise EOFError
        self._recorder.output.feed(data)

    def _read_messages(self, tree: ProcessTree) -> None:
        for message in tree.channel.read():
            self._handle(message)
        self._stall_deadline = time.monotonic() + self._spec.stall_seconds

    def _handle(self, message: Message) -> None:
        match message:
            case Started():
                self._recorder.started(message)
                shutil.rmtree(self._inbox)
            case Progress():
                self._recorder.progressed(message)
            case Measured():
                self._recorder.samples.append(message.sample)
            case Checkpointed():
                self._collect(message)
            case Ended():
                self._ended = self._ended or message

    def _collect(self, message: Checkpointed) -> None:
        try:
            self._recorder.store_checkpoint(message, self._outbox, self._spec.checkpoints.keep)
            self._unsaved = None
        except StorageError as error:
            self._unsaved = error
            self._recorder.output.note(
                f"Could not store the checkpoint of step {message.step:,}: {error}"
            )
        shutil.rmtree(self._outbox)
        self._send(Collected())

    def _send(self, message: Message) -> None:
        assert self._tree is not None
        with suppress(ConnectionError):  # Its exit status will say why it has gone.
            self._tree.channel.send(message)

    def _enforce(self, tree: ProcessTree) -> None:
        now = time.monotonic()
        if self._abandoned:
            raise LeaseLostError
        if self._stop_asked and self._stop_deadline is None:
            self._stop_deadline = now + _STOP_GRACE_SECONDS
            tree.ask_to_stop()
        elif self._stop_deadline is not None and now > self._stop_deadline:
            tree.kill()
        elif now > self._stall_deadline:
            message = (
                f"The job made no progress for {self._spec.stall_seconds:g} s (stall_seconds)."
            )
            self._ended = self._ended or _fault(FaultCode.STALLED, message)
            tree.kill()

    def _judge(self, status: int) -> Ended:
        if self._abandoned:
            raise LeaseLostError
        ended = self._ended or Ended(fault=Fault.of_dead_process("The job process", status))
        if ended.finished and self._unsaved:
            message = f"The last checkpoint could not be stored: {self._unsaved}."
            return _fault(FaultCode.WORKER_ERROR, message)
        if ended.fault and ended.fault.code == FaultCode.KILLED and self._stop_asked:
            return Ended()
        if ended.fault and ended.fault.code == FaultCode.CRASHED:
            ended.fault.traceback = self._recorder.output.crash_report()
        return ended


def _fault(code: FaultCode, message: str) -> Ended:
    return Ended(fault=Fault(code=code, message=message))
