"""What a job has produced: metrics, logs, history, checkpoints and videos."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.metrics import Metrics, Sample
from rlyard_schemas.records.jobs import Checkpoint, CheckpointList, EventList, LogPage
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.queries import LogQuery, MetricQuery, MetricRange
from rlyard_schemas.records.serving import Video, VideoList
from rlyard_store.database import Row, as_datetime, fields_of
from rlyard_store.objects import DamagedFileError, StoredFile
from rlyard_store.results import checkpoints, logs, metrics, videos
from rlyard_store.results.checkpoints import Saved
from rlyard_store.scheduling import transitions
from rlyard_store.store import Store

_SAMPLES_PER_PAGE = 1000


def choose_checkpoint(connection: sa.Connection, job: Row, wanted: str) -> Saved:
    if not (saved := checkpoints.newest_first(connection, job)):
        detail = f"Job {job.id} ({job.state}) has no checkpoint, and so no policy."
        raise RefusalError(RefusalCode.NOT_FOUND, detail)
    choices = {"best": checkpoints.best_of(job, saved) or saved[0], "latest": saved[0]}
    choices |= {each.id: each for each in saved}
    if wanted not in choices:
        detail = f"Job {job.id} has no checkpoint {wanted}. It has {', '.join(choices)}."
        raise RefusalError(RefusalCode.NOT_FOUND, detail)
    return choices[wanted]


def log_page(connection: sa.Connection, job: Row, query: LogQuery) -> LogPage:
    if query.tail:
        last = logs.read(connection, job, query.after, query.page_size, tail=True)
        return LogPage(lines=last, next_after=None)
    lines = logs.read(connection, job, query.after, query.page_size + 1)
    shown = lines[: query.page_size]
    return LogPage(lines=shown, next_after=shown[-1].id if len(lines) > len(shown) else None)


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
            return log_page(connection, job, query)

    def events(self, job_id: str) -> EventList:
        with self._reading(job_id) as (connection, job):
            return EventList(events=transitions.events(connection, job))

    def checkpoints(self, job_id: str) -> CheckpointList:
        with self._reading(job_id) as (connection, job):
            saved = checkpoints.newest_first(connection, job)
        best = checkpoints.best_of(job, saved)
        return CheckpointList(
            checkpoints=[
                Checkpoint(
                    id=each.id,
                    step=each.step,
                    attempt=each.attempt,
                    eval_return=each.eval_return,
                    objective=each.objective,
                    best=each is best,
                    latest=each is saved[0],
                    size_bytes=sum(file.size for file in each.files.values()),
                    created_at=as_datetime(each.created_at or 0),
                )
                for each in reversed(saved)
            ]
        )

    def videos(self, job_id: str) -> VideoList:
        with self._reading(job_id) as (connection, job):
            rows = videos.oldest_first(connection, job)
        return VideoList(videos=[Video(size_bytes=r.file["size"], **fields_of(r)) for r in rows])

    def video(self, job_id: str, video_id: str) -> bytes:
        """An MP4."""
        try:
            return self._store.objects.read(self._video_file(job_id, video_id))
        except DamagedFileError as error:
            self._video_file(job_id, video_id)  # A running job may have thinned it out just now.
            raise RefusalError(RefusalCode.DAMAGED, f"{video_id} is damaged: {error}.") from error

    def _video_file(self, job_id: str, video_id: str) -> StoredFile:
        with self._reading(job_id) as (connection, job):
            files = {row.id: row.file for row in videos.oldest_first(connection, job)}
        if video_id not in files:
            raise RefusalError(RefusalCode.NOT_FOUND, f"Job {job.id} has no video {video_id}.")
        return StoredFile(**files[video_id])

    @contextmanager
    def _reading(self, job_id: str) -> Iterator[tuple[sa.Connection, Row]]:
        with self._store.database.read() as connection:
            yield connection, self._caller.job(connection, job_id, Scope.READ)
