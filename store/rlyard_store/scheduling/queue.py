"""The queued jobs, in the order in which workers consider them."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import Row
from rlyard_store.tables.jobs import jobs

IS_QUEUED = jobs.c.state == JobState.QUEUED.value
IN_TURN = jobs.select().where(IS_QUEUED).order_by(jobs.c.priority.desc(), jobs.c.serial)


def head(connection: sa.Connection, project: str | None, limit: int) -> Sequence[Row]:
    return connection.execute(IN_TURN.where(_of(project)).limit(limit)).all()


def length(connection: sa.Connection, project: str | None) -> int:
    query = sa.select(sa.func.count()).where(IS_QUEUED, _of(project))
    return connection.execute(query).scalar_one()


def kinds(connection: sa.Connection) -> list[bool]:
    """Each value of `needs_gpu` that a queued job has."""
    return [
        needs_gpu
        for needs_gpu in (False, True)
        if connection.scalar(sa.select(sa.exists().where(IS_QUEUED, jobs.c.needs_gpu == needs_gpu)))
    ]


def _of(project: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if project is None else jobs.c.project == project
