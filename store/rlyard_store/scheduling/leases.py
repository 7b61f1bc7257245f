"""Who may run a job: claims, the leases that they grant, and the fence around every write."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_schemas.errors import MACHINE_FAULTS, Fault, FaultCode
from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import Now, Row
from rlyard_store.evaluations import cells
from rlyard_store.integrations import counters
from rlyard_store.integrations.counters import Counter
from rlyard_store.kinds import Kind
from rlyard_store.results import checkpoints, metrics, videos
from rlyard_store.scheduling import queue, roster, shares
from rlyard_store.scheduling.order import Precedence
from rlyard_store.scheduling.roster import Profile, Room
from rlyard_store.scheduling.transitions import change_state
from rlyard_store.tables.jobs import jobs

# Built once, since they run all the time, and building a statement takes longer than running it.
_IS_RUNNING = jobs.c.state == JobState.RUNNING.value
_PAUSES = sa.select(jobs.c.id, jobs.c.attempt, jobs.c.pause_requested).where(
    _IS_RUNNING, jobs.c.id.in_(sa.bindparam("ids", expanding=True))
)
_FENCE = (
    jobs.select()
    .where(_IS_RUNNING, jobs.c.id == sa.bindparam("job_id"))
    .where(jobs.c.attempt == sa.bindparam("attempt"))
    .with_for_update()
)


class Lease(NamedTuple):
    job_id: str
    attempt: int


class LeaseLostError(Exception):
    """The job was cancelled, deleted or given to another attempt. This one must write no more."""


def went_out_of_turn(connection: sa.Connection, worker: Profile, job: Row) -> bool:
    """Whether a job was claimed past one that waits for this worker's GPUs."""
    if job.needs_gpu:
        return False
    head = queue.turn_at(connection, worker, Room(worker.cpus, gpu_share=0)).passed_over
    return bool(head and _had_its_turn_first(head, job))


def _had_its_turn_first(waiting: Row, job: Row) -> bool:
    if waiting.project == job.project:
        return bool((waiting.priority, job.serial) > (job.priority, waiting.serial))
    return bool(waiting.priority >= job.priority and waiting.precedence != Precedence.NONE)


def claim(connection: sa.Connection, worker: Profile, room: Room, seconds: float) -> Row | None:
    """Start the next job for a worker, if there is one and it fits."""
    turn = queue.turn_at(connection, worker, room, lock=True)
    if turn.passed_over:
        queue.note_wait(connection, turn.passed_over)
    if (job := turn.job) is None or queue.shortage(job, worker, room):
        if job:
            queue.note_wait(connection, job)
        roster.report_room(connection, worker, room)
        return None
    queue.note_start(connection, turn, job)

    step = _saved_step(connection, job)
    if job.attempt:
        _rewind(connection, job, step)
    return change_state(
        connection,
        job,
        JobState.RUNNING,
        f"Claimed by {worker.name}.",
        worker=worker.id,
        commits=0,
        precedence=Precedence.NONE.value,
        held_gpus=queue.gpus_needed(job, worker),
        attempt=job.attempt + 1,
        lease_expires_at=Now() + seconds,
        started_at=job.started_at or Now(),
        step=step,
        resumed_from_step=step if job.attempt else None,
    )


def _rewind(connection: sa.Connection, job: Row, step: int) -> None:
    """What an earlier attempt did after its last checkpoint is about to be done again."""
    metrics.rewind(connection, job, step)
    videos.rewind(connection, job, step)
    if job.kind == Kind.EVALUATION:
        cells.rewind(connection, job)


def _saved_step(connection: sa.Connection, job: Row) -> int:
    """An evaluation's steps are its episodes."""
    if job.kind == Kind.EVALUATION:
        return cells.count_ended(connection, job) * int(job.spec["episodes"])
    saved = checkpoints.newest_first(connection, job)
    return saved[0].step if saved else 0


def _held(leases: Collection[Lease]) -> sa.ColumnElement[bool]:
    each = (sa.and_(jobs.c.id == job_id, jobs.c.attempt == attempt) for job_id, attempt in leases)
    return sa.and_(_IS_RUNNING, sa.or_(sa.false(), *each))


def fence(connection: sa.Connection, lease: Lease) -> Row:
    """Lock the job's row for a write by this attempt, or refuse the write."""
    job = connection.execute(_FENCE, lease._asdict()).one_or_none()
    if job is None:
        raise LeaseLostError
    return job


def pause_requests(connection: sa.Connection, leases: Collection[Lease]) -> dict[Lease, bool]:
    """Whether each job is asked to pause. A lease that has been lost is left out."""
    rows = connection.execute(_PAUSES, {"ids": [lease.job_id for lease in leases]})
    running = {Lease(job_id, attempt): pause for job_id, attempt, pause in rows}
    return {lease: running[lease] for lease in leases if lease in running}


def renew(connection: sa.Connection, leases: Collection[Lease], seconds: float) -> None:
    connection.execute(jobs.update().where(_held(leases)).values(lease_expires_at=Now() + seconds))


def hand_back(connection: sa.Connection, job: Row, reason: str) -> Row:
    """End an attempt that has done nothing wrong. It costs no retry."""
    step = _saved_step(connection, job)
    state, reason = (
        (JobState.PAUSED, "Paused on request.")
        if job.pause_requested
        else (JobState.QUEUED, reason)
    )
    if step < job.step and job.kind == Kind.JOB:
        reason += f" The steps after {step:,} could not be saved."
    return change_state(connection, job, state, reason, step=step)


def disown(connection: sa.Connection, worker: Profile, held: Collection[Lease]) -> None:
    """Hand back the jobs that a worker has claimed without learning of it."""
    shares.lock(connection)  # A claim follows, and this comes before any row's lock.
    query = jobs.select().where(_IS_RUNNING, jobs.c.worker == worker.id, sa.not_(_held(held)))
    for job in connection.execute(query.with_for_update()).all():
        hand_back(connection, job, "The worker lost the database while it claimed the job.")


def end_with_fault(connection: sa.Connection, job: Row, fault: Fault) -> Row:
    """Retry after a fault of the machine while retries are left, and otherwise fail the job."""
    if fault.code in MACHINE_FAULTS:
        if job.pause_requested:
            return change_state(connection, job, JobState.PAUSED, fault.message)
        if job.retries < job.max_retries:
            reason = f"{fault.message} Retry {job.retries + 1} of {job.max_retries}."
            return change_state(connection, job, JobState.QUEUED, reason, retries=job.retries + 1)
        message = f"{fault.message} No retries are left (max_retries is {job.max_retries})."
        fault = fault.model_copy(update={"message": message})
    return change_state(connection, job, JobState.FAILED, fault.message, error=fault.model_dump())


def expire(connection: sa.Connection) -> list[Row]:
    """Take back every job whose worker has gone silent."""
    query = jobs.select().where(_IS_RUNNING, jobs.c.lease_expires_at < Now())
    fault = Fault(code=FaultCode.LEASE_EXPIRED, message="The worker stopped renewing its lease.")
    overdue = connection.execute(query.with_for_update(skip_locked=True)).all()
    for _ in overdue:
        counters.add(connection, Counter.LEASE_EXPIRIES)
    return [end_with_fault(connection, job, fault) for job in overdue]
