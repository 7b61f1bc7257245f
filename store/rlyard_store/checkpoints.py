"""The rows that make uploaded files a checkpoint. Without its row, a checkpoint does not exist."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rlyard_store.database import Now, Row
from rlyard_store.objects import StoredFile
from rlyard_store.tables import checkpoints


@dataclass(frozen=True)
class Saved:
    id: str
    step: int
    attempt: int
    eval_return: float | None
    files: dict[str, StoredFile]
    created_at: float | None = None


def job_prefix(job_id: str) -> str:
    """Every object of a job lies under this."""
    return f"jobs/{job_id}"


def newest_first(connection: sa.Connection, job: Row) -> list[Saved]:
    query = checkpoints.select().where(checkpoints.c.job == job.serial)
    return [
        Saved(
            row.id,
            row.step,
            row.attempt,
            row.eval_return,
            {name: StoredFile(**file) for name, file in row.files.items()},
            row.created_at,
        )
        for row in connection.execute(query.order_by(checkpoints.c.step.desc()))
    ]


def best_of(saved: Sequence[Saved]) -> Saved | None:
    """The one that evaluated highest. Of equals, the one that trained longest."""
    evaluated = [each for each in saved if each.eval_return is not None]
    return max(evaluated, key=lambda each: (each.eval_return, each.step), default=None)


def add(connection: sa.Connection, job: Row, new: Saved, keep: int) -> list[str]:
    """Record a checkpoint and forget the surplus. Returns the keys to delete after the commit."""
    values: dict[str, Any] = {
        **vars(new),
        "job": job.serial,
        "files": {name: file._asdict() for name, file in new.files.items()},
        "created_at": Now(),
    }
    connection.execute(checkpoints.insert().values(values))
    saved = newest_first(connection, job)
    best = best_of(saved)
    return forget(connection, job, [each for each in saved[keep:] if each is not best])


def forget(connection: sa.Connection, job: Row, surplus: Sequence[Saved]) -> list[str]:
    """Delete rows. Returns the keys to delete after the commit."""
    if not surplus:
        return []
    connection.execute(checkpoints.delete().where(checkpoints.c.id.in_([c.id for c in surplus])))
    return [file.key for each in surplus for file in each.files.values()]
