"""Submitting, reading and ending evaluations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_api.service import audit, priorities
from rlyard_api.service.access import Caller
from rlyard_api.service.evaluations.admission import Admission
from rlyard_api.service.jobs import delete_work
from rlyard_api.service.paging import Pager
from rlyard_api.service.results import log_page
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.evaluations.queries import EvaluationQuery
from rlyard_schemas.evaluations.records import (
    Evaluation,
    EvaluationPage,
    EvaluationSummary,
    EvaluationValidation,
    PlayedEpisode,
)
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.jobs import JobState, LogPage
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.queries import LogQuery
from rlyard_store import jobs
from rlyard_store.database import Row
from rlyard_store.evaluations import cells, rows
from rlyard_store.evaluations.cells import Report
from rlyard_store.evaluations.plan import Cell, Plan
from rlyard_store.kinds import Kind
from rlyard_store.scheduling import waiting
from rlyard_store.scheduling.transitions import change_state
from rlyard_store.store import Store

_PAGER = Pager(b"e")


class EpisodeBatch(NamedTuple):
    cell: Cell
    first: int  # The number of the first of `episodes`, from 0.
    episodes: list[PlayedEpisode]


def summarize_all(connection: sa.Connection, found: Sequence[Row]) -> list[EvaluationSummary]:
    reasons = waiting.reasons(connection, [row for row in found if row.state == JobState.QUEUED])
    return [priorities.with_cap(rows.present(row, reasons.get(row.id)), row) for row in found]


def _present(connection: sa.Connection, row: Row) -> Evaluation:
    [summary] = summarize_all(connection, [row])
    plan = Plan.of(row)
    ended = zip(plan.cells, cells.reports(connection, row), strict=False)
    reports = {(cell.policy, cell.scenario): report for cell, report in ended}
    as_given = ((each.name, scenario) for scenario in plan.scenarios for each in plan.players)
    report = Report.joining([reports[place] for place in as_given if place in reports])
    report.warnings[:0] = plan.warnings
    return Evaluation(**dict(summary), **dict(report))


class Evaluations:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._database, self._caller = store, store.database, caller
        self._admission = Admission(store, caller)

    def validate(self, source: bytes | str) -> EvaluationValidation:
        return EvaluationValidation(spec=self._admission.validate(source).as_submitted())

    def submit(self, source: bytes | str, idempotency_key: str | None = None) -> Evaluation:
        row = self._admission.submit(source, idempotency_key)
        with self._database.read() as connection:
            return _present(connection, row)

    def get(self, evaluation_id: str) -> Evaluation:
        with self._database.read() as connection:
            return _present(connection, self._find(connection, evaluation_id, Scope.READ))

    def page(self, query: EvaluationQuery) -> EvaluationPage:
        self._caller.require(Scope.READ)
        if query.project is not None and not self._caller.sees(query.project):
            total = 0 if query.count else None
            return EvaluationPage(evaluations=[], next_page_token=None, total=total)
        project = self._caller.project or query.project
        filters = jobs.Filters(
            kind=Kind.EVALUATION, states=query.state, project=project, name=query.name
        )
        with self._database.read() as connection:
            before = _PAGER.start(query.page_token)
            found = jobs.newest_first(
                connection, limit=query.page_size + 1, before=before, **filters
            )
            shown, token = _PAGER.cut(found, query.page_size)
            return EvaluationPage(
                evaluations=summarize_all(connection, shown),
                next_page_token=token,
                total=jobs.count(connection, **filters) if query.count else None,
            )

    def cancel(self, evaluation_id: str) -> Evaluation:
        with self._database.write(urgent=True) as connection:
            row = self._find(connection, evaluation_id, Scope.WRITE)
            if row.state != JobState.CANCELLED:
                row = change_state(connection, row, JobState.CANCELLED, "Cancelled on request.")
                audit.record_work(connection, self._caller, Action.EVALUATION_CANCEL, row)
            return _present(connection, row)

    def delete(self, evaluation_id: str) -> None:
        def find(connection: sa.Connection) -> Row:
            row = self._find(connection, evaluation_id, Scope.WRITE)
            if row.state == JobState.RUNNING:
                detail = f"Evaluation {row.id} is running; cancel it first."
                raise RefusalError(RefusalCode.WRONG_STATE, detail)
            return row

        delete_work(self._store, self._caller, Action.EVALUATION_DELETE, find)

    def logs(self, evaluation_id: str, query: LogQuery) -> LogPage:
        with self._database.read() as connection:
            return log_page(connection, self._find(connection, evaluation_id, Scope.READ), query)

    def episodes(self, evaluation_id: str) -> tuple[list[str], Iterator[EpisodeBatch]]:
        """The metrics, and the episodes of each cell that has results.

        No transaction stays open while the caller holds a batch.
        """
        with self._database.read() as connection:
            row = self._find(connection, evaluation_id, Scope.READ)
            reports = cells.reports(connection, row)
        scored = [
            c for c, report in zip(Plan.of(row).cells, reports, strict=False) if report.results
        ]
        metrics = dict.fromkeys(each.metric for report in reports for each in report.results)
        return list(metrics), (batch for cell in scored for batch in self._batches(row.id, cell))

    def _batches(self, evaluation_id: str, cell: Cell) -> Iterator[EpisodeBatch]:
        first = 0
        while True:
            with self._database.read() as connection:
                row = self._find(connection, evaluation_id, Scope.READ)
                episodes = cells.batch_from(connection, row, cell, first)
            if not episodes:
                return
            yield EpisodeBatch(cell, first, episodes)
            first += len(episodes)

    def _find(self, connection: sa.Connection, evaluation_id: str, scope: Scope) -> Row:
        """Locked, if it is to be written. Another project's looks as if it did not exist."""
        self._caller.require(scope)
        project, lock = self._caller.project, scope == Scope.WRITE
        return jobs.get(connection, evaluation_id, project=project, lock=lock, kind=Kind.EVALUATION)
