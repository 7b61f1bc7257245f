"""The CPUs and GPUs that each project's attempts have held, and for how long."""

from datetime import UTC, date, datetime, time
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import DAY_SECONDS, Now, Row
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.projects import holdings

_HOUR = 3600

# An attempt holds nothing once its lease has run out, however late that is noticed.
_HELD_UNTIL = sa.case((jobs.c.lease_expires_at < Now(), jobs.c.lease_expires_at), else_=Now())
RUNNING = sa.select(
    jobs.c.project,
    jobs.c.cpus,
    jobs.c.held_gpus.label("gpus"),
    jobs.c.created_at.label("submitted_at"),
    sa.func.coalesce(jobs.c.claimed_at, _HELD_UNTIL).label("claimed_at"),
    _HELD_UNTIL.label("ended_at"),
).where(jobs.c.state == JobState.RUNNING.value)
_COLUMNS = RUNNING.selected_columns.keys()
ENDED = sa.select(*(holdings.c[name] for name in _COLUMNS))
_RECORD = holdings.insert().from_select(
    _COLUMNS, RUNNING.where(jobs.c.serial == sa.bindparam("job"))
)


class Hours(NamedTuple):
    cpu: float = 0.0
    gpu: float = 0.0


def record(connection: sa.Connection, job: Row) -> None:
    """Keep what a running job has held, as its attempt ends."""
    connection.execute(_RECORD, {"job": job.serial})


def hours(
    connection: sa.Connection, since: date | None = None, until: date | None = None
) -> dict[str, Hours]:
    """By project, running attempts included. The days are UTC's, and both count in full."""
    held = sa.union_all(RUNNING, ENDED).subquery()
    start: sa.ColumnElement[float] = held.c.claimed_at
    end: sa.ColumnElement[float] = held.c.ended_at
    query = sa.select(held.c.project).group_by(held.c.project)
    if since:
        first = _midnight(since)
        query = query.where(end > first)  # Lets the index skip earlier months.
        start = sa.case((start < first, first), else_=start)
    if until:
        last = _midnight(until) + DAY_SECONDS
        end = sa.case((end > last, last), else_=end)
    totals = (sa.func.sum(amount * (end - start)) for amount in (held.c.cpus, held.c.gpus))
    rows = connection.execute(query.add_columns(*totals).where(end > start))
    return {name: Hours(cpu / _HOUR, gpu / _HOUR) for name, cpu, gpu in rows}


def _midnight(day: date) -> float:
    return datetime.combine(day, time.min, UTC).timestamp()
