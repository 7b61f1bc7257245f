"""Seeing one attempt through: fetching what it needs, running it, and judging how it ended."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import sqlalchemy as sa

from rlyard_schemas.errors import FaultCode
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.spec.job import EnvSpec, JobSpec
from rlyard_store.database import DatabaseUnavailableError, Row
from rlyard_store.objects import StorageError
from rlyard_store.results import logs
from rlyard_store.scheduling.leases import Lease, LeaseLostError
from rlyard_store.store import Store
from rlyard_workers import secrets
from rlyard_workers.code import workspace
from rlyard_workers.code.workspace import BadBundleError, Workspace
from rlyard_workers.messages import Ended, Order
from rlyard_workers.monitor import Monitor, Reports
from rlyard_workers.processes.environment import hardware_variables, own_variables
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.processes.tree import ProcessTree, scratch_folder
from rlyard_workers.recorder import Recorder

log = logging.getLogger(__name__)

_SHORTAGES = (FaultCode.OUT_OF_MEMORY, FaultCode.NO_DEVICE)


Result = TypeVar("Result")
Spec = TypeVar("Spec", JobSpec, EvaluationRequest)


class NotStartedError(Exception):
    def __init__(self, ended: Ended) -> None:
        self.ended = ended


class Attempt(ABC, Generic[Spec]):
    """`run` blocks a thread of its own. `ask_to_stop` and `abandon` are for other threads."""

    def __init__(
        self,
        store: Store,
        launcher: Launcher,
        job: Row,
        gpus: Sequence[str],
        revise: Callable[[bool, float], bool],
        *,
        is_only_worker: bool,
        offered: Collection[str],
    ) -> None:
        """`revise(uses_gpus, memory_gb)` corrects what the job has reserved, once that is known,
        and says whether it fits.

        `is_only_worker` says that the worker was started for this job, or for its study.
        Such a worker is its user's own, so any of its variables may be a secret. Any other claims
        only the jobs whose secrets it has `offered`.
        """
        self._store, self._launcher = store, launcher
        self.lease = Lease(job.id, job.attempt)
        self._job, self.project = job, job.project
        self._spec: Spec = self.spec_of(job)
        self._gpus, self._revise = gpus, revise
        self._is_only_worker = is_only_worker
        hidden = secrets.values_of([*offered, *self._env.secrets])
        self._recorder = Recorder(store, self.lease, job.step, hidden)
        self._tree: ProcessTree | None = None
        self._stop_asked = threading.Event()
        self.blames_worker = self.blames_gpus = False

    @staticmethod
    @abstractmethod
    def spec_of(job: Row) -> Spec: ...

    @property
    @abstractmethod
    def _env(self) -> EnvSpec: ...

    @abstractmethod
    def _work(self, scratch: Path) -> Ended:
        """Run the job's process or processes, through `_run_process`."""

    def ask_to_stop(self, hurry: bool = False) -> None:
        """Have the job save a checkpoint and end. In a `hurry`, no outage is waited out."""
        self._stop_asked.set()
        self._recorder.in_a_hurry |= hurry

    def abandon(self) -> None:
        """The lease is lost: kill the job now, even in the middle of a write."""
        self._recorder.abandoned = True
        if self._tree:
            self._tree.kill()

    def run(self) -> Row | None:
        """Returns the job as this attempt left it, or None if it was taken away."""
        try:
            ended = self._outcome()
            if ended.fault and ended.fault.code == FaultCode.WORKER_ERROR:
                if self._store.database.is_full():  # Its disk is usually the scratch folder's too.
                    ended = Ended()
                else:
                    self.blames_worker = not self.blames_gpus
            return self._recorder.conclude(ended)
        except LeaseLostError:
            return None

    def _outcome(self) -> Ended:
        try:
            with scratch_folder() as scratch:
                return self._supervise(Path(scratch))
        except LeaseLostError:
            raise
        except NotStartedError as error:
            return error.ended
        except BadBundleError as error:
            return Ended.by(FaultCode.BAD_BUNDLE, str(error))
        except (DatabaseUnavailableError, StorageError) as error:
            if self._stop_asked.is_set():
                return Ended()
            part = "storage" if isinstance(error, StorageError) else "database"
            return Ended.by(FaultCode.WORKER_ERROR, f"The {part} stayed unavailable: {error}.")
        except Exception as error:
            log.exception("The supervisor of %s failed.", self.lease.job_id)
            self._recorder.samples.clear()  # They may be the cause.
            return Ended.by(FaultCode.WORKER_ERROR, f"The worker failed: {error}.")

    def _supervise(self, scratch: Path) -> Ended:
        if message := secrets.why_job_lacks(self._env.secrets):
            return Ended.by(FaultCode.ENV_ERROR, message)
        # What earlier attempts have printed counts against the limit too.
        self._recorder.output.size = self._read(partial(logs.size, job=self._job))
        return self._work(scratch)

    def _read(self, query: Callable[[sa.Connection], Result]) -> Result:
        def read() -> Result:
            with self._store.database.read() as connection:
                return query(connection)

        return self._recorder.persist(read)

    def _prepare_code(self, bundle: str | None, scratch: Path) -> Workspace:
        return self._recorder.persist(partial(workspace.prepare, self._store, bundle, scratch))

    def _run_process(
        self, order: Order, reports: Reports, scratch: Path, code: Workspace, resumes: bool = False
    ) -> Ended:
        stall_seconds, installs = self._spec.stall_seconds, bool(code.prelude)
        monitor = Monitor(
            self._recorder, reports, self._stop_asked, stall_seconds, installs=installs
        )
        own = own_variables(self._env, code.folder)
        hardware = hardware_variables(self._spec.resources.cpus, self._gpus)
        while_starting = partial(self._while_starting, monitor)
        tree = ProcessTree(self._launcher, scratch, hardware, own, code.prelude, while_starting)
        with closing(tree) as self._tree:
            ended = monitor.follow(tree, order)
        return self._judge(ended, is_resuming=resumes and not monitor.has_started)

    def _while_starting(self, monitor: Monitor) -> None:
        if self._recorder.abandoned:
            raise LeaseLostError
        if self._stop_asked.is_set():
            raise NotStartedError(Ended())
        if stall := monitor.stall():
            self._launcher.stop()  # The next job gets a new template.
            raise NotStartedError(stall)

    def _judge(self, ended: Ended, is_resuming: bool) -> Ended:
        """Decide whose fault it was, if there was one."""
        if self._recorder.abandoned:
            raise LeaseLostError
        if not (fault := ended.fault):
            return ended
        if fault.code == FaultCode.KILLED and self._stop_asked.is_set():
            return Ended()
        self.blames_gpus = fault.code == FaultCode.NO_DEVICE and not self._is_only_worker
        # A job that resumes has had what it takes before, on another worker.
        if self.blames_gpus or (fault.code in _SHORTAGES and is_resuming):
            fault.code = FaultCode.WORKER_ERROR
        if fault.code == FaultCode.CRASHED:
            fault.traceback = self._recorder.output.crash_report()
        return ended
