"""What a job has produced: metrics, logs, history, checkpoints and policies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.jobs import Checkpoint, CheckpointList, EventList, LogPage
from rlyard_schemas.keys import Scope
from rlyard_schemas.metrics import Metrics, Sample
from rlyard_schemas.queries import LogQuery, MetricQuery, MetricRange
from rlyard_store import checkpoints, logs, metrics, transitions
from rlyard_store.checkpoints import Saved
from rlyard_store.database import Row, as_datetime
from rlyard_store.objects import DamagedFileError
from rlyard_store.store import Store

_SAMPLES_PER_PAGE = 1000


class PolicyFile(NamedTuple):
    checkpoint_id: str
    sha256: str
    content: bytes


def choose_checkpoint(connection: sa.Connection, job: Row, wanted: str) -> Saved:
    if not (saved := checkpoints.newest_first(connection, job)):
        detail = f"Job {job.id} ({job.state}) has no checkpoint, and so no policy."
        raise RefusalError(RefusalCode.NOT_FOUND, detail)
    choices = {"best": checkpoints.best_of(saved) or saved[0], "latest": saved[0]}
    choices |= {each.id: each for each in saved}
    if wanted not in choices:
        detail = f"Job {job.id} has no checkpoint {wanted}. It has {', '.join(choices)}."
        raise RefusalError(RefusalCode.NOT_FOUND, detail)
    return choices[wanted]


class Results:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def metrics(self, job_id: str, query: MetricQuery) -> Metrics:
        with self._reading(job_id) as (connection, job):
            series = metrics.read(connection, job, query)
        return Metrics(series=series, attempt=job.attempt, resumed_from_step=job.resumed_from_step)

    def sample_pages(self, job_id: str, query: MetricRange) -> Iterator[list[Sample]]:
        """Every raw point. No transaction stays open while the caller holds a page."""
        while True:
            with self._reading(job_id) as (connection, job):
                page = metrics.samples(connection, job, query, _SAMPLES_PER_PAGE)
            yield page
            if len(page) < _SAMPLES_PER_PAGE:
                return
            query = query.model_copy(update={"after_step": page[-1].step})

    def logs(self, job_id: str, query: LogQuery) -> LogPage:
        with self._reading(job_id) as (connection, job):
            lines = logs.read(connection, job, query.after, query.page_size + 1)
        shown = lines[: query.page_size]
        return LogPage(lines=shown, next_after=shown[-1].id if len(lines) > len(shown) else None)

    def events(self, job_id: str) -> EventList:
        with self._reading(job_id) as (connection, job):
            return EventList(events=transitions.events(connection, job))

    def checkpoints(self, job_id: str) -> CheckpointList:
        with self._reading(job_id) as (connection, job):
            saved = checkpoints.newest_first(connection, job)
        best = checkpoints.best_of(saved)
        return CheckpointList(
            checkpoints=[
                Checkpoint(
                    id=each.id,
                    step=each.step,
                    attempt=each.attempt,
                    eval_return=each.eval_return,
                    best=each is best,
                    latest=each is saved[0],
                    size_bytes=sum(file.size for file in each.files.values()),
                    created_at=as_datetime(each.created_at or 0),
                )
                for each in reversed(saved)
            ]
        )

    def policy(self, job_id: str, checkpoint: str) -> PolicyFile:
        failed_id = None
        while True:
            with self._reading(job_id) as (connection, job):
                chosen = choose_checkpoint(connection, job, checkpoint)
            stored = chosen.files[POLICY_FILE]
            try:
                return PolicyFile(chosen.id, stored.sha256, self._store.objects.read(stored))
            except DamagedFileError as error:
                if chosen.id == failed_id:
                    detail = f"Checkpoint {chosen.id} is damaged: {error}. Ask for another."
                    raise RefusalError(RefusalCode.DAMAGED, detail) from error
                failed_id = chosen.id  # A running job may have pruned it since we chose it.

    @contextmanager
    def _reading(self, job_id: str) -> Iterator[tuple[sa.Connection, Row]]:
        with self._store.database.read() as connection:
            yield connection, self._caller.job(connection, job_id, Scope.READ)
