"""The queued jobs, in the order in which workers consider them."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_store.database import Row
from rlyard_store.jobs import IS_QUEUED
from rlyard_store.tables.jobs import jobs


def head(connection: sa.Connection, project: str | None, limit: int) -> Sequence[Row]:
    query = jobs.select().where(_queued_in(project)).order_by(jobs.c.priority.desc(), jobs.c.serial)
    return connection.execute(query.limit(limit)).all()


def length(connection: sa.Connection, project: str | None) -> int:
    return connection.execute(sa.select(sa.func.count()).where(_queued_in(project))).scalar_one()


def _queued_in(project: str | None) -> sa.ColumnElement[bool]:
    return IS_QUEUED if project is None else IS_QUEUED & (jobs.c.project == project)
