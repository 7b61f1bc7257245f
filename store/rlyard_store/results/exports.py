"""Requests for a checkpoint's policy as ONNX, and what the workers have made of them.

A claim lasts for as long as its worker is alive, so it needs no lease of its own.
"""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.errors import Fault
from rlyard_schemas.records.needs import needed_by
from rlyard_store.database import Now, Row
from rlyard_store.ids import new_id
from rlyard_store.objects import StoredFile
from rlyard_store.scheduling.roster import Profile, meets_needs
from rlyard_store.tables.artifacts import exports
from rlyard_store.tables.jobs import checkpoints, jobs
from rlyard_store.tables.operations import workers

# The cause of a failure may pass, as an outage of a package index does.
FAILURE_SECONDS = 30.0

# Built once, since each request for actions runs `_FIND`.
_IS_NAMED = sa.and_(
    exports.c.checkpoint == sa.bindparam("checkpoint_id"),
    exports.c.deterministic == sa.bindparam("is_deterministic"),
)
_IS_OLD_FAILURE = sa.and_(
    exports.c.error.is_not(None), exports.c.finished_at < Now() - sa.bindparam("seconds")
)
_FIND = exports.select().where(_IS_NAMED, sa.not_(_IS_OLD_FAILURE))
_OWN_NETWORK = jobs.c.resolved["network", "entry_point"].as_string()


def needs_of(job: Row) -> list[str]:
    """An export needs its job's tags and secrets only if it imports the job's own network."""
    return needed_by(job.spec) if job.resolved and job.resolved["network"]["entry_point"] else []


def find(connection: sa.Connection, checkpoint_id: str, deterministic: bool) -> Row | None:
    return connection.execute(_FIND, _naming(checkpoint_id, deterministic)).one_or_none()


def request(connection: sa.Connection, checkpoint_id: str, deterministic: bool) -> None:
    """Raises IntegrityError if it has just been requested, or the checkpoint has just gone."""
    outdated = exports.delete().where(_IS_NAMED, _IS_OLD_FAILURE)
    connection.execute(outdated, _naming(checkpoint_id, deterministic))
    values = {"id": new_id("export"), "checkpoint": checkpoint_id, "deterministic": deterministic}
    connection.execute(exports.insert().values(**values, created_at=Now()))


def claim(connection: sa.Connection, worker: Profile, in_hand: Collection[str]) -> Row | None:
    """The oldest request that nobody works on, with its checkpoint's files and its job."""
    others = sa.select(workers.c.id).where(workers.c.expires_at >= Now(), workers.c.id != worker.id)
    of_job = (jobs.c.id.label("job_id"), jobs.c.resolved)
    query = (
        sa.select(exports, checkpoints.c.files, *of_job)
        .select_from(exports.join(checkpoints).join(jobs))
        .where(exports.c.finished_at.is_(None), exports.c.id.not_in(in_hand))
        .where(sa.or_(exports.c.worker.is_(None), exports.c.worker.not_in(others)))
        .where(_is_able(worker))
        .order_by(exports.c.created_at)
    )
    locking = query.limit(1).with_for_update(of=exports, skip_locked=True)
    if export := connection.execute(locking).one_or_none():
        connection.execute(
            exports.update().where(exports.c.id == export.id).values(worker=worker.id)
        )
    return export


def _is_able(worker: Profile) -> sa.ColumnElement[bool]:
    if worker.only_job:
        return jobs.c.id == worker.only_job
    if worker.only_study:
        return jobs.c.study_id == worker.only_study
    return sa.or_(_OWN_NETWORK.is_(None), meets_needs(worker))


def finish(connection: sa.Connection, export_id: str, outcome: StoredFile | Fault) -> bool:
    """False if another worker was first, or the checkpoint has gone."""
    values: dict[str, Any] = (
        {"error": outcome.model_dump()}
        if isinstance(outcome, Fault)
        else {"file": outcome._asdict()}
    )
    statement = exports.update().where(exports.c.id == export_id, exports.c.finished_at.is_(None))
    return bool(connection.execute(statement.values(**values, finished_at=Now())).rowcount)


def forget(connection: sa.Connection, export_id: str) -> None:
    connection.execute(exports.delete().where(exports.c.id == export_id))


def _naming(checkpoint_id: str, deterministic: bool) -> dict[str, Any]:
    return {
        "checkpoint_id": checkpoint_id,
        "is_deterministic": deterministic,
        "seconds": FAILURE_SECONDS,
    }
