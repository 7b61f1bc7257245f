"""Deleting a job, with little free space, and giving its space back to the disk."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store import jobs, keeping
from rlyard_store.compaction import compact
from rlyard_store.database import Database, DatabaseFullError, Row
from rlyard_store.evaluations import cells
from rlyard_store.objects import StorageError
from rlyard_store.results import checkpoints, logs, metrics
from rlyard_store.scheduling.transitions import change_state
from rlyard_store.store import Store
from rlyard_store.tables.metrics import metric_points, metric_series

log = logging.getLogger(__name__)

# SQLite copies each page that a transaction changes, and shuts other writers out until it ends.
# Each of these changes a few megabytes at most.
_LINES_AT_ONCE = 200
_POINTS_AT_ONCE = 40_000
_EPISODE_BATCHES_AT_ONCE = 20

Find = Callable[[sa.Connection], Row]
Record = Callable[[sa.Connection, Row], object]


def delete_job(store: Store, find: Find, record: Record = lambda *_: None) -> None:
    """`find` locks the job's row, or raises if it may not be deleted. Each transaction calls it.

    `record` is called in the transaction that deletes the row.
    If this is cut short, the job is still listed, and can be deleted again.
    """
    try:
        job = _delete_rows(store.database, find, record)
    except DatabaseFullError:  # Even that needs the space that the files take.
        with store.database.write(urgent=True) as connection:
            job = find(connection)
            is_for_days = keeping.days_kept(connection, store.settings) > 0
            is_held = keeping.is_held(connection)
        if is_for_days and not is_held:
            _erase_to_make_room(store, job)
        else:
            _delete_files(store, job)
        compact(store.database)  # PostgreSQL has no reserve, so `record` needs what the log took.
        _delete_rows(store.database, find, record)
    _delete_files(store, job)
    compact(store.database)


def _delete_rows(database: Database, find: Find, record: Record) -> Row:
    while True:
        began = time.monotonic()
        with database.write(urgent=True) as connection:
            job = find(connection)
            if not _trim(connection, job):
                record(connection, job)
                jobs.delete(connection, job)
                return job
            if job.state == JobState.QUEUED:  # No worker may take up what is left of it.
                change_state(connection, job, JobState.CANCELLED, "Cancelled, to be deleted.")
        time.sleep((time.monotonic() - began) / 4)  # SQLite's other writers poll for their turn.


def _trim(connection: sa.Connection, job: Row) -> bool:
    """Drop a part of whatever is too large to delete at once. Returns whether anything was."""
    return (
        logs.trim(connection, job, _LINES_AT_ONCE)
        or cells.trim(connection, job, _EPISODE_BATCHES_AT_ONCE)
        or _trim_metrics(connection, job)
    )


def _trim_metrics(connection: sa.Connection, job: Row) -> bool:
    """Drop a batch of the newest points, unless there is no more than one batch."""
    of_job = sa.select(metric_series.c.id).where(metric_series.c.job == job.serial)
    series = connection.scalars(of_job).all()
    newest = sa.select(metric_points.c.step).order_by(metric_points.c.step.desc()).limit(1)
    before_batch = newest.offset(_POINTS_AT_ONCE // max(len(series), 1) or 1)
    steps = (connection.scalar(before_batch.where(metric_points.c.series == s)) for s in series)
    step = max((step for step in steps if step is not None), default=None)
    if step is not None:
        metrics.rewind(connection, job, step)
    return step is not None


def _erase_to_make_room(store: Store, job: Row) -> None:
    """The one exception to RLYARD_KEEP_DELETED_DAYS: files that leave no room to delete rows."""
    folder, disk = store.objects.folder, store.database.disk
    if folder and disk and disk.holds(folder):
        log.warning("The disk is full, so the files of %s cannot be kept.", job.id)
        with suppress(StorageError):
            store.objects.erase(store.objects.keys(checkpoints.job_prefix(job.id)))


def _delete_files(store: Store, job: Row) -> None:
    try:
        store.objects.delete_all(checkpoints.job_prefix(job.id))
    except StorageError as error:
        log.warning("The files of %s are left to the sweeper: %s", job.id, error)
