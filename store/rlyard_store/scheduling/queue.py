"""The queued jobs, in the order in which workers consider them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import Row
from rlyard_store.kinds import Kind
from rlyard_store.scheduling.roster import Profile, Room, meets_needs
from rlyard_store.tables.jobs import jobs

IS_QUEUED = jobs.c.state == JobState.QUEUED.value
_ORDER = (jobs.c.priority.desc(), jobs.c.serial)
_IN_TURN = jobs.select().where(IS_QUEUED).order_by(*_ORDER)


class Turn(NamedTuple):
    """The jobs at the head of one worker's queue."""

    job: Row | None  # The only one that it may take next, though it may have to wait for room.
    passed_over: Row | None = None  # One that waits for its GPUs, and holds back the rest for them.


def turn_at(connection: sa.Connection, worker: Profile, room: Room, *, lock: bool = False) -> Turn:
    """By priority and then age, among the jobs that the worker could run if it were idle.

    A job that must wait for CPUs or a GPU holds back later ones that would take them, or a stream
    of small jobs could starve it. Claims and waiting reasons both go by this.
    """

    def first(condition: sa.ColumnElement[bool]) -> Row | None:
        query = _IN_TURN.where(condition).limit(1)
        query = query.with_for_update(skip_locked=True) if lock else query
        return connection.execute(query).one_or_none()

    if worker.only_job:
        return Turn(first(jobs.c.id == worker.only_job))
    if worker.only_study:
        return Turn(first(jobs.c.study_id == worker.only_study))
    job = first(able := _is_able(worker))
    if job and gpus_needed(job, worker) > room.gpu_share:
        return Turn(first(able & ~jobs.c.needs_gpu), passed_over=job)
    return Turn(job)


class Shortage(NamedTuple):
    resource: Literal["CPU", "GPU"]
    needed: float
    free: float


def shortage(job: Row, worker: Profile, room: Room) -> Shortage | None:
    """What a job must wait for at a worker that has a free slot, if anything.

    A job's or a study's own worker takes what it is too small for, since no other may ever come.
    """
    if worker.only_job:
        return None
    if (gpus := gpus_needed(job, worker)) > room.gpu_share:
        return Shortage("GPU", gpus, room.gpu_share)
    if (cpus := min(job.cpus, worker.cpus)) > room.cpus:
        return Shortage("CPU", cpus, room.cpus)
    return None


def gpus_needed(job: Row, worker: Profile) -> float:
    return float(min(job.gpu_share, worker.gpus) if job.needs_gpu else 0)


def _is_able(worker: Profile) -> sa.ColumnElement[bool]:
    return sa.and_(
        jobs.c.cpus <= worker.cpus,
        sa.or_(jobs.c.extra.is_(None), jobs.c.extra.in_(worker.extras)),
        sa.or_(~jobs.c.needs_gpu, jobs.c.gpu_share <= worker.gpus),
        meets_needs(worker),
    )


def head(
    connection: sa.Connection, project: str | None, limit: int, kind: Kind = Kind.JOB
) -> Sequence[Row]:
    """The first queued jobs of a project, each with its `position` among those of all projects."""
    position = sa.func.row_number().over(order_by=_ORDER).label("position")
    ranked = sa.select(jobs.c.serial, position).where(IS_QUEUED).subquery()
    first = _IN_TURN.where(_of(project), jobs.c.kind == kind.value).limit(limit).subquery()
    query = sa.select(first, ranked.c.position).join(ranked, ranked.c.serial == first.c.serial)
    return connection.execute(query.order_by(ranked.c.position)).all()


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
