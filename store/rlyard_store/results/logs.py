"""What a job printed."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.jobs import LogLine
from rlyard_store.database import Row, fields_of
from rlyard_store.tables.jobs import log_lines


class Line(NamedTuple):
    time: float
    text: str


def append(connection: sa.Connection, job: Row, lines: Sequence[Line]) -> None:
    if lines:
        owner = {"job": job.serial, "attempt": job.attempt}
        connection.execute(log_lines.insert(), [owner | line._asdict() for line in lines])


def read(
    connection: sa.Connection, job: Row, after: int, limit: int, *, tail: bool = False
) -> list[LogLine]:
    query = log_lines.select().where(log_lines.c.job == job.serial, log_lines.c.id > after)
    order = log_lines.c.id.desc() if tail else log_lines.c.id
    rows = connection.execute(query.order_by(order).limit(limit))
    lines = [LogLine(**fields_of(row)) for row in rows]
    return lines[::-1] if tail else lines
