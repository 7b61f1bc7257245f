"""Which jobs the MLflow mirror is behind on, and which process is catching up on each."""

import secrets

import sqlalchemy as sa

from rlyard_store.database import Now, Row
from rlyard_store.tables.integrations import mirrors
from rlyard_store.tables.jobs import jobs

_IS_FREE = sa.or_(mirrors.c.held_until.is_(None), mirrors.c.held_until < Now())
_DUE = sa.select(mirrors.c.job).where(mirrors.c.due_at <= Now(), _IS_FREE)
# Built once, since every change of a job's state runs them.
_CHANGE = (
    mirrors.update()
    .where(mirrors.c.job == sa.bindparam("serial"))
    .values(changes=mirrors.c.changes + 1, due_at=Now())
)
_FIRST_CHANGE = mirrors.insert().values(changes=1, due_at=Now())


class HoldLostError(Exception):
    """The job was deleted, or another process has taken over its mirror."""


def note_change(connection: sa.Connection, job: Row) -> None:
    """The caller has locked the job's row."""
    if not connection.execute(_CHANGE, {"serial": job.serial}).rowcount:
        connection.execute(_FIRST_CHANGE, {"job": job.serial})


def any_due(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(_DUE.exists())))


def count_behind(connection: sa.Connection) -> int:
    query = sa.select(sa.func.count()).where(mirrors.c.due_at.is_not(None))
    return connection.execute(query).scalar_one()


def take(connection: sa.Connection, seconds: float) -> tuple[str, Row] | None:
    """Hold the mirror that has been due longest. Gives its job's id too."""
    first = _DUE.order_by(mirrors.c.due_at).limit(1).with_for_update(skip_locked=True)
    if (serial := connection.scalar(first)) is None:
        return None
    hold = mirrors.update().values(holder=secrets.token_hex(8), held_until=Now() + seconds)
    mirror = connection.execute(hold.where(mirrors.c.job == serial).returning(mirrors)).one()
    job_id = connection.execute(sa.select(jobs.c.id).where(jobs.c.serial == serial)).scalar_one()
    return job_id, mirror


def advance(connection: sa.Connection, mirror: Row, run: str, step: int, seconds: float) -> None:
    """Record that the run has every point up to `step`, and renew the hold."""
    progress = _held(mirror).values(run=run, step=step, held_until=Now() + seconds)
    if not connection.execute(progress).rowcount:
        raise HoldLostError


def release(connection: sa.Connection, mirror: Row, again_in: float | None) -> None:
    """With no `again_in` it is up to date, unless its job has changed since it was taken."""
    is_current = mirrors.c.changes == mirror.changes
    due_at = sa.case((is_current, None if again_in is None else Now() + again_in), else_=Now())
    connection.execute(_held(mirror).values(holder=None, held_until=None, due_at=due_at))


def _held(mirror: Row) -> sa.Update:
    return mirrors.update().where(mirrors.c.job == mirror.job, mirrors.c.holder == mirror.holder)
