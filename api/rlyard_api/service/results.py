"""What a job has produced: metrics, logs, history, checkpoints and policies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.jobs import Checkpoint, CheckpointList, EventList, LogPage
from rlyard_schemas.metrics import Metrics, Sample
from rlyard_schemas.queries import LogQuery, MetricQuery, MetricRange
from rlyard_store import checkpoints, jobs, logs, metrics, transitions
from rlyard_store.database import Row, as_datetime
from rlyard_store.objects import DamagedFileError, StoredFile
from rlyard_store.store import Store

_SAMPLES_PER_PAGE = 1000


class PolicyFile(NamedTuple):
    checkpoint_id: str
    sha256: str
    content: bytes


class Results:
    def __init__(self, store: Store) -> None:
        self._store = store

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
        chosen_id, stored = self._policy_file(job_id, checkpoint)
        while True:
            try:
                return PolicyFile(chosen_id, stored.sha256, self._store.objects.read(stored))
            except DamagedFileError as error:
                # A running job may have pruned it since we chose it.
                failed_id, (chosen_id, stored) = chosen_id, self._policy_file(job_id, checkpoint)
                if chosen_id == failed_id:
                    detail = f"Checkpoint {failed_id} is damaged: {error}. Ask for another."
                    raise RefusalError(RefusalCode.DAMAGED, detail) from error

    def _policy_file(self, job_id: str, checkpoint: str) -> tuple[str, StoredFile]:
        with self._reading(job_id) as (connection, job):
            saved = checkpoints.newest_first(connection, job)
        if not saved:
            detail = f"Job {job.id} ({job.state}) has no checkpoint, and so no policy."
            raise RefusalError(RefusalCode.NOT_FOUND, detail)
        choices = {"best": checkpoints.best_of(saved) or saved[0], "latest": saved[0]}
        choices |= {each.id: each for each in saved}
        if checkpoint not in choices:
            detail = f"Job {job.id} has no checkpoint {checkpoint}. It has {', '.join(choices)}."
            raise RefusalError(RefusalCode.NOT_FOUND, detail)
        return choices[checkpoint].id, choices[checkpoint].files[POLICY_FILE]

    @contextmanager
    def _reading(self, job_id: str) -> Iterator[tuple[sa.Connection, Row]]:
        with self._store.database.read() as connection:
            yield connection, jobs.get(connection, job_id)
