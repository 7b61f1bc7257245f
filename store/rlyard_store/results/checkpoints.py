"""The rows that make uploaded files a checkpoint. Without its row, a checkpoint does not exist."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.spec.objective import objective_in, rank_of
from rlyard_store.database import Now, Row
from rlyard_store.objects import StoredFile
from rlyard_store.tables.artifacts import exports
from rlyard_store.tables.jobs import checkpoints

ALL_JOBS = "jobs"

_NEWEST_FIRST = (
    checkpoints.select()
    .where(checkpoints.c.job == sa.bindparam("job"))
    .order_by(checkpoints.c.step.desc())
)


@dataclass(frozen=True)
class Saved:
    id: str
    step: int
    attempt: int
    eval_return: float | None
    files: dict[str, StoredFile]
    created_at: float | None = None
    objective: float | None = None


def job_prefix(job_id: str) -> str:
    """Every object of a job lies under this."""
    return f"{ALL_JOBS}/{job_id}"


def pack_files(files: dict[str, StoredFile]) -> dict[str, Any]:
    return {name: file._asdict() for name, file in files.items()}


def unpack_files(packed: dict[str, Any]) -> dict[str, StoredFile]:
    return {name: StoredFile(**file) for name, file in packed.items()}


def newest_first(connection: sa.Connection, job: Row) -> list[Saved]:
    return [
        Saved(
            row.id,
            row.step,
            row.attempt,
            row.eval_return,
            unpack_files(row.files),
            row.created_at,
            row.objective,
        )
        for row in connection.execute(_NEWEST_FIRST, {"job": job.serial})
    ]


def best_of(job: Row, saved: Sequence[Saved]) -> Saved | None:
    """The one that evaluated best. Of equals, the one that trained longest."""
    objective = objective_in(job.spec)

    def rank(each: Saved) -> tuple[float, ...]:
        return rank_of(objective, each.eval_return, each.objective)

    return max(filter(rank, saved), key=lambda each: (rank(each), each.step), default=None)


def add(connection: sa.Connection, job: Row, new: Saved, keep: int) -> list[str]:
    """Record a checkpoint and forget the surplus. Returns the keys to delete after the commit."""
    values: dict[str, Any] = {
        **vars(new),
        "job": job.serial,
        "files": pack_files(new.files),
        "created_at": Now(),
    }
    # A job that stopped inside an evaluation saves that step again, with its score.
    earlier = newest_first(connection, job)
    saved = [new, *(each for each in earlier if each.step < new.step)]
    best = best_of(job, saved)
    kept = [each for index, each in enumerate(saved) if index < keep or each is best]
    surplus = forget(connection, [each for each in earlier if each not in kept], kept)
    connection.execute(checkpoints.insert().values(values))
    return surplus


def forget(connection: sa.Connection, surplus: Sequence[Saved], kept: Sequence[Saved]) -> list[str]:
    """Delete rows. Returns the keys, of files that no kept one shares, to delete afterwards."""
    if not surplus:
        return []
    exported = _export_keys(connection, surplus)
    connection.execute(checkpoints.delete().where(checkpoints.c.id.in_([c.id for c in surplus])))
    return sorted((_keys(surplus) - _keys(kept)) | exported)


def _export_keys(connection: sa.Connection, saved: Sequence[Saved]) -> set[str]:
    query = sa.select(exports.c.file).where(exports.c.checkpoint.in_([each.id for each in saved]))
    return {file["key"] for file in connection.scalars(query) if file}


def _keys(saved: Sequence[Saved]) -> set[str]:
    return {file.key for each in saved for file in each.files.values()}
