"""Seeing one attempt through: starting its process, listening to it, and judging how it ended."""

import logging
import math
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.database import DatabaseUnavailableError, Row
from rlyard_store.objects import StorageError
from rlyard_store.results.checkpoints import unpack_files
from rlyard_store.scheduling.leases import Lease, LeaseLostError
from rlyard_store.store import Store
from rlyard_workers.archive import Archive
from rlyard_workers.code import workspace
from rlyard_workers.code.workspace import INSTALL_SECONDS, BadBundleError
from rlyard_workers.messages import (
    Assignment,
    Checkpointed,
    Collected,
    Ended,
    Filmed,
    Installed,
    Measured,
    Message,
    Progress,
    Started,
)
from rlyard_workers.processes.environment import hardware_variables
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.processes.tree import ProcessTree
from rlyard_workers.recorder import Recorder

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 1.0
_STOP_GRACE_SECONDS = 20.0
_LEAST_START_SECONDS = 60.0  # Importing torch on a busy machine is no stall.
_SHORTAGES = (FaultCode.OUT_OF_MEMORY, FaultCode.NO_DEVICE)


def _settings_of(job: Row) -> dict[str, Any]:
    settings = dict(job.resolved or job.spec)
    if job.total_steps:
        settings["total_steps"] = job.total_steps
    if job.origin:
        settings["start_from"] = settings["start_from"] | {"checkpoint": job.origin["checkpoint"]}
    return settings


def spec_of(job: Row) -> JobSpec:
    return JobSpec.model_validate(_settings_of(job))


class _NotStartedError(Exception):
    def __init__(self, ended: Ended) -> None:
        self.ended = ended


class Attempt:
    """`run` blocks a thread of its own. `ask_to_stop` and `abandon` are for other threads."""

    def __init__(
        self,
        store: Store,
        launcher: Launcher,
        job: Row,
        gpus: Sequence[str],
        hand_back_gpu: Callable[[], None],
    ) -> None:
        self._store, self._launcher = store, launcher
        self.lease = Lease(job.id, job.attempt)
        self._job, self._spec = job, spec_of(job)
        self._gpus, self._hand_back_gpu = gpus, hand_back_gpu
        self._recorder = Recorder(store, self.lease)
        self._archive = Archive(store, self._recorder)
        self._tree: ProcessTree | None = None
        self._stop_asked = False
        self._stop_deadline: float | None = None
        self._stall_deadline = self._flush_at = 0.0
        self._is_installing = False
        self._reported_step: int = job.step
        self._ended: Ended | None = None
        self._has_started = False
        self.blames_worker = False

    def ask_to_stop(self, hurry: bool = False) -> None:
        """Have the job save a checkpoint and end. In a `hurry`, no outage is waited out."""
        self._stop_asked = True
        self._recorder.in_a_hurry |= hurry

    def abandon(self) -> None:
        """The lease is lost: kill the job now, even in the middle of an upload."""
        self._recorder.abandoned = True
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
            except _NotStartedError as error:
                ended = error.ended
            except BadBundleError as error:
                ended = _fault(FaultCode.BAD_BUNDLE, str(error))
            except (DatabaseUnavailableError, StorageError) as error:
                part = "storage" if isinstance(error, StorageError) else "database"
                ended = _fault(FaultCode.WORKER_ERROR, f"The {part} stayed unavailable: {error}.")
                ended = Ended() if self._stop_asked else ended
            except Exception as error:
                log.exception("The supervisor of %s failed.", self.lease.job_id)
                self._recorder.samples.clear()  # They may be the cause.
                ended = _fault(FaultCode.WORKER_ERROR, f"The worker failed: {error}.")
            self.blames_worker = bool(ended.fault and ended.fault.code == FaultCode.WORKER_ERROR)
            return self._recorder.conclude(ended)
        except LeaseLostError:
            return None

    def _supervise(self, scratch: Path) -> Ended:
        self._inbox, self._outbox = scratch / "in", scratch / "out"
        resumes = self._archive.fetch_latest(self._inbox)
        origin = None if resumes else self._job.origin
        if origin and (
            damage := self._archive.download(unpack_files(origin["files"]), self._inbox)
        ):
            message = f"The checkpoint in start_from is damaged: {damage.popitem()[1]}."
            return _fault(FaultCode.UNFIT_CHECKPOINT, message)
        code = self._recorder.persist(
            partial(workspace.prepare, self._store, self._spec.bundle, scratch)
        )
        assignment = Assignment(
            spec=_settings_of(self._job),
            code=code.folder,
            resume_from=self._inbox if resumes else None,
            start_from=self._inbox if origin else None,
            save_to=self._outbox,
            stored=list(self._archive.shared),
        )
        status = self._run_process(assignment, scratch, code.prelude)
        ended = self._judge(status, has_trained=resumes)
        # No later checkpoint will make up for one that still waits.
        store_waiting = partial(self._archive.store_waiting, self._spec.checkpoints.keep)
        if ended.fault:
            with suppress(StorageError):
                store_waiting()
        else:
            self._recorder.flush()
            self._recorder.persist(store_waiting)
        return ended

    def _run_process(self, assignment: Assignment, scratch: Path, prelude: tuple[str, ...]) -> int:
        self._is_installing = bool(prelude)
        self._allow(INSTALL_SECONDS if prelude else self._start_seconds)
        hardware = hardware_variables(self._spec.resources.cpus, self._gpus)
        tree = ProcessTree(self._launcher, scratch, hardware, prelude, self._while_starting)
        with closing(tree) as self._tree:
            tree.send(assignment)
            return tree.listen(self, self._recorder.output)

    @property
    def _start_seconds(self) -> float:
        return max(self._spec.stall_seconds, _LEAST_START_SECONDS)

    def _allow(self, seconds: float) -> None:
        self._stall_deadline = time.monotonic() + seconds

    def _while_starting(self) -> None:
        if self._recorder.abandoned:
            raise LeaseLostError
        if self._stop_asked:
            raise _NotStartedError(Ended())
        if time.monotonic() > self._stall_deadline:
            self._launcher.stop()  # The next job gets a new template.
            raise _NotStartedError(self._stalled())

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """The time that our own writes take is not held against the job."""
        began = time.monotonic()
        yield
        taken = time.monotonic() - began
        self._stall_deadline += taken
        if self._stop_deadline is not None:
            self._stop_deadline += taken

    def on_message(self, message: Message) -> None:
        match message:
            case Installed():
                self._is_installing = False
            case Started():
                self._has_started = True
                self._recorder.started(message)
                shutil.rmtree(self._inbox, ignore_errors=True)
                if self._gpus and message.device == "cpu":
                    self._hand_back_gpu()
            case Progress():
                self._reported_step = message.step
                self._recorder.progressed(message)
            case Measured():
                self._reported_step = message.sample.step
                self._recorder.samples.append(message.sample)
            case Checkpointed():
                with self._off_the_clock():
                    self._collect(message)
            case Filmed():
                with self._off_the_clock():
                    self._archive.store_video(message)
            case Ended():
                self._ended = self._ended or message
        self._allow(self._spec.stall_seconds if self._has_started else self._start_seconds)

    def on_tick(self) -> None:
        assert self._tree is not None
        self._enforce(self._tree)
        if time.monotonic() >= self._flush_at:
            with self._off_the_clock():
                self._recorder.flush()
            self._flush_at = time.monotonic() + _FLUSH_SECONDS

    def _collect(self, message: Checkpointed) -> None:
        """If the storage is down or full, training goes on."""
        self._archive.take(message, self._outbox)
        try:
            self._archive.store_waiting(self._spec.checkpoints.keep)
        except StorageError as error:
            self._recorder.output.note(
                f"Could not store the checkpoint of step {message.step:,}: {error}"
            )
        assert self._tree is not None
        self._tree.send(Collected(stored=list(self._archive.shared)))

    def _enforce(self, tree: ProcessTree) -> None:
        now = time.monotonic()
        if self._recorder.abandoned:
            raise LeaseLostError
        if self._stop_asked and self._stop_deadline is None:
            self._stop_deadline = now + _STOP_GRACE_SECONDS
            tree.ask_to_stop()
        elif self._stop_deadline is not None and now > self._stop_deadline:
            self._recorder.output.note(
                f"The job did not stop within {_STOP_GRACE_SECONDS:g} s and was killed, so it will "
                "resume from an earlier checkpoint."
            )
            self._stop_deadline = math.inf
            tree.kill()
        elif now > self._stall_deadline:
            self._ended = self._ended or self._stalled()
            tree.kill()

    def _stalled(self) -> Ended:
        if self._is_installing:
            message = f"Installing requirements.txt took more than {INSTALL_SECONDS:,g} s."
            return _fault(FaultCode.INSTALL_FAILED, message)
        message = f"The job made no progress for {self._spec.stall_seconds:g} s (stall_seconds)."
        return _fault(FaultCode.STALLED, message)

    def _judge(self, status: int, has_trained: bool) -> Ended:
        if self._recorder.abandoned:
            raise LeaseLostError
        ended = self._ended or Ended(fault=self._explain_death(status))
        if ended.fault and ended.fault.code == FaultCode.KILLED and self._stop_asked:
            return Ended()
        if ended.fault and ended.fault.code in _SHORTAGES and has_trained and not self._has_started:
            ended.fault.code = FaultCode.WORKER_ERROR  # Another worker had what it takes.
        if ended.fault and ended.fault.code == FaultCode.CRASHED:
            ended.fault.traceback = self._recorder.output.crash_report()
        return ended

    def _explain_death(self, status: int) -> Fault:
        fault = Fault.of_dead_process("The job process", status)
        if self._has_started:
            fault.message += f" The last step reported was {self._reported_step:,}."
        else:
            fault.message += " It had not begun to train."
        return fault


def _fault(code: FaultCode, message: str) -> Ended:
    return Ended(fault=Fault(code=code, message=message))
