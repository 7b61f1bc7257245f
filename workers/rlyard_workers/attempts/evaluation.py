"""An attempt at an evaluation: each cell that has not ended, in a fresh process of its own.

So a crash costs one cell, and no number depends on what was played before it, or on a kill.
"""

from functools import partial
from pathlib import Path

import sqlalchemy as sa

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.evaluations.records import PlayedEpisode
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.records.jobs import JobWarning
from rlyard_schemas.spec.job import EnvSpec
from rlyard_store.database import Row
from rlyard_store.evaluations import cells
from rlyard_store.evaluations.cells import EPISODES_IN_A_BATCH, Report
from rlyard_store.evaluations.plan import Cell, Plan
from rlyard_store.evaluations.reporting import failed, report_on
from rlyard_store.objects import DamagedFileError
from rlyard_workers.attempts.attempt import Attempt
from rlyard_workers.code.workspace import BadBundleError, Workspace
from rlyard_workers.messages import CellOrder, Ended, Message, Played
from rlyard_workers.processes.tree import ProcessTree, scratch_folder
from rlyard_workers.recorder import Recorder

_NOT_THE_CELLS = (FaultCode.WORKER_ERROR, FaultCode.INSTALL_FAILED)
_PERHAPS_THE_MACHINES = (FaultCode.KILLED, FaultCode.STALLED)


class _Episodes:
    """Stores a cell's episodes as they come."""

    def __init__(self, recorder: Recorder, cell: Cell) -> None:
        self._recorder, self._cell = recorder, cell
        self._stored = 0
        self._waiting: list[PlayedEpisode] = []
        self.warnings: list[JobWarning] = []

    def take(self, message: Message, tree: ProcessTree) -> None:
        if isinstance(message, Played) and (message.episodes or message.warnings):
            self.warnings += map(self._recorder.redactor.warning, message.warnings)
            self._waiting += message.episodes
            self._recorder.reached(self._recorder.step + len(message.episodes))

    def poll(self) -> None:
        if len(self._waiting) >= EPISODES_IN_A_BATCH:
            self.store()

    def store(self) -> None:
        add = partial(cells.add_episodes, cell=self._cell, first=self._stored)
        if self._waiting:
            self._recorder.write(partial(add, episodes=self._waiting))
        self._stored, self._waiting = self._stored + len(self._waiting), []


class EvaluationAttempt(Attempt[EvaluationRequest]):
    @staticmethod
    def spec_of(job: Row) -> EvaluationRequest:
        return EvaluationRequest.model_validate(job.spec)

    @property
    def _env(self) -> EnvSpec:
        assert self._spec.env
        return self._spec.env

    def _work(self, scratch: Path) -> Ended:
        plan, episodes = Plan.of(self._job), self._spec.episodes
        code = self._prepare_code(self._spec.bundle, scratch)
        for cell in plan.cells[self._job.step // episodes :]:
            if self._stop_asked.is_set():
                return Ended()
            self._recorder.output.note(f"Playing {cell.policy} in {cell.scenario}.")
            played = _Episodes(self._recorder, cell)
            ended = self._play(plan, cell, code, played)
            if not (ended.finished or self._is_the_cells(ended.fault)):
                return ended
            report = self._report(plan, cell, ended.fault)
            report.warnings += played.warnings
            self._recorder.reached((cell.number + 1) * episodes)
            self._recorder.write(partial(_finish, cell=cell, report=report))
        return self._verdict()

    def _play(self, plan: Plan, cell: Cell, code: Workspace, played: _Episodes) -> Ended:
        with scratch_folder() as folder:
            scratch = Path(folder)
            try:
                order = self._fetch(plan, cell, code, scratch)
            except DamagedFileError as error:
                return Ended.by(FaultCode.UNFIT_CHECKPOINT, f"Its file is damaged: {error}.")
            except BadBundleError as error:
                return Ended.by(FaultCode.BAD_BUNDLE, str(error))
            ended = self._run_process(order, played, scratch, code)
        if ended.finished:
            played.store()
        elif not (ended.fault or self._stop_asked.is_set()):
            # Handing it back would cost no retry, so one that always gets the signal would loop.
            return Ended.by(FaultCode.KILLED, "Its process got SIGTERM, and not from its worker.")
        return ended

    def _fetch(self, plan: Plan, cell: Cell, code: Workspace, scratch: Path) -> CellOrder:
        """Download the policy's file and its own network's code, which the order then names."""
        if file := plan.file_of(cell.policy):
            self._recorder.persist(partial(self._store.objects.download, file, scratch / "policy"))
        return CellOrder(
            request=self._job.spec,
            policy=cell.policy,
            scenario=cell.scenario,
            policy_file=scratch / "policy" if file else None,
            code=code.folder,
            network_code=self._prepare_code(plan.network_bundles.get(cell.policy), scratch).folder,
        )

    def _is_the_cells(self, fault: Fault | None) -> bool:
        """A kill or a stall is put down to the machine for as long as retries are left."""
        if fault is None or fault.code in _NOT_THE_CELLS:
            return False
        return fault.code not in _PERHAPS_THE_MACHINES or self._job.retries >= self._job.max_retries

    def _report(self, plan: Plan, cell: Cell, fault: Fault | None) -> Report:
        if fault:
            fault = self._recorder.redactor.fault(fault)
            self._recorder.output.note(fault.message)
            return failed(cell, fault)
        return self._read(partial(report_on, job=self._job, plan=plan, cell=cell))

    def _verdict(self) -> Ended:
        """It succeeds if any cell has a result."""
        found = Report.joining(self._read(partial(cells.reports, job=self._job)))
        if found.results:
            return Ended(finished=True)
        first = found.failures[0]
        message = (
            f"No policy has a result. {first.policy} in {first.scenario}: {first.error.message}"
        )
        return Ended(fault=first.error.model_copy(update={"message": message}))


def _finish(connection: sa.Connection, job: Row, cell: Cell, report: Report) -> None:
    if report.failures:
        cells.rewind(connection, job)
    cells.finish(connection, job, cell, report)
