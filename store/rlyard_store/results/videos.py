"""A job's videos: a bounded number, spread over its run."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_store.database import Now, Row
from rlyard_store.objects import StoredFile
from rlyard_store.tables.artifacts import videos


def oldest_first(connection: sa.Connection, job: Row) -> Sequence[Row]:
    query = videos.select().where(videos.c.job == job.serial).order_by(videos.c.step)
    return connection.execute(query).all()


def add(
    connection: sa.Connection, job: Row, video_id: str, step: int, file: StoredFile, keep: int
) -> list[str]:
    """Record a video and forget the surplus. Returns the keys to delete after the commit."""
    replaced = rewind(connection, job, step - 1)
    values = {"id": video_id, "job": job.serial, "step": step, "attempt": job.attempt}
    connection.execute(videos.insert().values(**values, file=file._asdict(), created_at=Now()))
    steps = [row.step for row in oldest_first(connection, job)]
    return replaced + _forget(connection, job, videos.c.step.not_in(_thinned(steps, keep)))


def rewind(connection: sa.Connection, job: Row, step: int) -> list[str]:
    """Drop every video past `step`. Keys that the caller does not delete are swept."""
    return _forget(connection, job, videos.c.step > step)


def _thinned(steps: list[int], keep: int) -> list[int]:
    """Keep the last and the first. Of the rest, drop those that leave the smallest gaps."""
    kept = list(steps)
    while len(kept) > keep:
        inner = range(1, len(kept) - 1)
        del kept[min(inner, key=lambda index: kept[index + 1] - kept[index - 1], default=0)]
    return kept


def _forget(connection: sa.Connection, job: Row, which: sa.ColumnElement[bool]) -> list[str]:
    statement = videos.delete().where(videos.c.job == job.serial, which)
    return [file["key"] for file in connection.scalars(statement.returning(videos.c.file))]
