"""The workers: what each has, what it has free, and when it was last heard from."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.needs import offered_by
from rlyard_schemas.records.workers import WorkerStatus
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.database import Now, Row
from rlyard_store.tables.jobs import job_needs, jobs
from rlyard_store.tables.operations import workers

# Every job holds this much, so that one which takes all of a worker's memory runs alone.
LEAST_MEMORY_GB = 0.001

_IS_RUNNING = jobs.c.state == JobState.RUNNING.value
_MEMORY_GB = sa.case((jobs.c.memory_gb > 0, jobs.c.memory_gb), else_=LEAST_MEMORY_GB)
_USAGE = (
    sa.select(jobs.c.worker, sa.func.count().label("slots"), sa.func.sum(jobs.c.cpus).label("cpus"))
    .add_columns(sa.func.sum(_MEMORY_GB).label("memory_gb"))
    .where(_IS_RUNNING)
    .group_by(jobs.c.worker)
    .subquery()
)
_STATUS = sa.case(
    # A worker checks in four times in a lease, so by half of one it is well overdue.
    (Now() > (workers.c.seen_at + workers.c.expires_at) / 2, WorkerStatus.SILENT.value),
    (workers.c.resting, WorkerStatus.RESTING.value),
    (workers.c.only_job.is_(None) & workers.c.only_study.is_(None), WorkerStatus.READY.value),
    else_=WorkerStatus.DEDICATED.value,
)
_ALIVE = (
    workers.select()
    .add_columns(
        _STATUS.label("status"),
        sa.func.coalesce(_USAGE.c.slots, 0).label("slots_in_use"),
        sa.func.coalesce(_USAGE.c.cpus, 0).label("cpus_in_use"),
        sa.func.coalesce(_USAGE.c.memory_gb, 0).label("memory_gb_in_use"),
    )
    .outerjoin(_USAGE, _USAGE.c.worker == workers.c.id)
    .where(workers.c.expires_at >= Now())
    .order_by(workers.c.started_at)
)


@dataclass(frozen=True)
class Profile:
    """What a worker has, busy or not."""

    id: str
    name: str
    version: str
    slots: int
    cpus: int
    gpus: int
    extras: list[str]
    only_job: str | None = None  # It takes this job whatever it needs, and no other.
    only_study: str | None = None  # Likewise, the jobs of this study.
    tags: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)  # The names of those that it offers.
    memory_gb: float | None = None  # None sets no limit.


class Room(NamedTuple):
    """What a worker has free."""

    cpus: int
    gpu_share: float  # The most that one job could have: a part of a GPU, or several whole.
    memory_gb: float = math.inf


def memory_for(job_gb: float, worker_gb: float | None) -> float:
    """What a job holds of a worker's memory: all of it, if its estimate is more than there is."""
    return min(max(job_gb, LEAST_MEMORY_GB), worker_gb or math.inf)


def free_memory(worker_gb: float | None, held_gb: float) -> float:
    return max(round(worker_gb - held_gb, 9), 0) if worker_gb and held_gb else worker_gb or math.inf


def gpus_for(spec: JobSpec) -> float:
    """What a job's row holds as `gpu_share`. Each of several learners takes a whole GPU."""
    resources = spec.resources
    is_spread = resources.device == "cuda" and resources.learners > 1
    return resources.learners if is_spread else resources.gpu_share


def meets_needs(worker: Profile) -> sa.ColumnElement[bool]:
    """True of the jobs that name no tag or secret which this worker lacks."""
    return needs_only(sorted(offered_by(worker)))


def needs_only(offers: list[str] | sa.BindParameter[Any]) -> sa.ColumnElement[bool]:
    is_unmet = job_needs.c.need.not_in(offers)
    return ~sa.exists().where(job_needs.c.job == jobs.c.serial, is_unmet)


def check_in(
    connection: sa.Connection, profile: Profile, seconds: float, resting: bool = False
) -> None:
    """A worker that is `resting` takes no job, whatever room it has."""
    times = {"seen_at": Now(), "expires_at": Now() + seconds}
    news = {"gpus": profile.gpus, "resting": resting, **times}
    statement = workers.update().where(workers.c.id == profile.id).values(news)
    if not connection.execute(statement).rowcount:
        first = {"started_at": Now(), "free_gpu_share": profile.gpus}
        connection.execute(workers.insert().values(asdict(profile) | news | first))


def report_room(connection: sa.Connection, profile: Profile, room: Room) -> None:
    """Record what is free of a worker's GPUs. Its slots and CPUs follow from its jobs' rows."""
    is_stale = workers.c.free_gpu_share != room.gpu_share
    statement = workers.update().where(workers.c.id == profile.id, is_stale)
    connection.execute(statement.values(free_gpu_share=room.gpu_share))


def check_out(connection: sa.Connection, profile: Profile) -> None:
    connection.execute(workers.delete().where(workers.c.id == profile.id))


def forget_the_dead(connection: sa.Connection) -> None:
    dead = sa.select(workers.c.id).where(workers.c.expires_at < Now())
    connection.execute(
        workers.delete().where(workers.c.id.in_(dead.with_for_update(skip_locked=True)))
    )


def alive(connection: sa.Connection) -> Sequence[Row]:
    """The workers whose lease holds, each with its `status` and what it has in use."""
    return connection.execute(_ALIVE).all()


def answering(connection: sa.Connection) -> list[Row]:
    return [worker for worker in alive(connection) if worker.status != WorkerStatus.SILENT]


def is_offered(connection: sa.Connection, needs: Collection[str]) -> bool:
    """Whether a worker that is taking jobs meets all of these."""
    ready = (worker for worker in alive(connection) if worker.status == WorkerStatus.READY)
    return any(offered_by(worker).issuperset(needs) for worker in ready)


def would_export(worker: Profile | Row, job: Row | None, needs: Collection[str]) -> bool:
    """A job's own worker does, whatever the export needs. An uploaded policy has no job."""
    if only := worker.only_job or worker.only_study:
        return job is not None and only in (job.id, job.study_id)
    return offered_by(worker).issuperset(needs)


def able_to_export(connection: sa.Connection, job: Row | None, needs: Collection[str]) -> set[str]:
    """The ids of the workers that would."""
    return {worker.id for worker in alive(connection) if would_export(worker, job, needs)}


def running_jobs(connection: sa.Connection) -> Sequence[Row]:
    query = sa.select(jobs.c.id, jobs.c.kind, jobs.c.project, jobs.c.worker).order_by(jobs.c.serial)
    return connection.execute(query.where(_IS_RUNNING)).all()
