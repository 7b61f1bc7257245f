"""The queued jobs, and which of them a worker may take next."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.needs import offered_by
from rlyard_store.database import Row
from rlyard_store.kinds import Kind
from rlyard_store.scheduling import order, positions, shares
from rlyard_store.scheduling.order import Precedence, place
from rlyard_store.scheduling.roster import Profile, Room, memory_for, needs_only
from rlyard_store.scheduling.shares import Head, Standings
from rlyard_store.tables.jobs import jobs

IS_QUEUED = order.IS_QUEUED

# Built once, since every claim runs them. `_abilities` gives their parameters.
_IS_ABLE = sa.and_(
    jobs.c.cpus <= sa.bindparam("cpus"),
    jobs.c.extra.is_(None) | jobs.c.extra.in_(sa.bindparam("extras", expanding=True)),
    ~jobs.c.needs_gpu | (jobs.c.gpu_share <= sa.bindparam("gpus")),
    ~jobs.c.states_memory | (jobs.c.memory_gb <= sa.bindparam("memory_gb")),
    needs_only(sa.bindparam("offers", expanding=True)),
)
_HEADS = order.heads_where(_IS_ABLE)
_IN_TURN = jobs.select().where(IS_QUEUED).order_by(*order.BY_PROJECT).limit(1)
_FROM_HEAD = _IN_TURN.where(
    jobs.c.project == sa.bindparam("project"),
    jobs.c.priority == sa.bindparam("priority"),
    jobs.c.serial >= sa.bindparam("serial"),
    _IS_ABLE,
)
_BELOW_HEAD = _IN_TURN.where(
    order.in_project(sa.bindparam("project")), jobs.c.priority < sa.bindparam("priority"), _IS_ABLE
)
_LOOKING = (_FROM_HEAD, _BELOW_HEAD)
_LOCKING = tuple(query.with_for_update(skip_locked=True) for query in _LOOKING)
_NAMES = sa.select(order.EVERY_HEAD.subquery().c.project)


def _abilities(worker: Profile) -> dict[str, Any]:
    return {
        "cpus": worker.cpus,
        "extras": worker.extras,
        "gpus": worker.gpus,
        "memory_gb": worker.memory_gb or math.inf,
        "offers": sorted(offered_by(worker)),
    }


class Turn(NamedTuple):
    """The jobs at the head of one worker's queue."""

    standings: Standings
    job: Row | None  # The only one that it may take next, though it may have to wait for room.
    passed_over: Row | None = None  # One that waits for its GPUs, and holds back the rest for them.
    rivals: Sequence[Head] = ()  # The other projects' jobs that `job` goes ahead of.


class _Search:
    """Each project's first job among those that a worker could run.

    To find them may mean reading past every other job, so it is done before the claims' lock is
    taken. Another claim may then have had some of them by the time of `turn`.
    """

    def __init__(self, connection: sa.Connection, worker: Profile) -> None:
        self._connection, self._abilities = connection, _abilities(worker)
        self.heads = list(map(Head._make, connection.execute(_HEADS, self._abilities).all()))

    def turn(self, lock: bool) -> Turn:
        standings = Standings(self._connection)
        heads = [head for head in self.heads if head.project not in standings.at_limit]
        if heads:
            standings.settle(heads, _queued_projects(self._connection, standings, self.heads))
        while heads:
            heads.remove(head := min(heads, key=partial(place, standings)))
            if (job := self._first_from(head, lock)) is None:
                continue
            if job.serial == head.serial:
                return Turn(standings, job, rivals=heads)
            heads.append(head._replace(**{name: getattr(job, name) for name in Head._fields[:-1]}))
        return Turn(standings, None)

    def _first_from(self, head: Head, lock: bool) -> Row | None:
        for query in _LOCKING if lock else _LOOKING:
            if job := self._connection.execute(query, self._abilities | head._asdict()).first():
                return job
        return None


def turn_at(connection: sa.Connection, worker: Profile, room: Room, *, lock: bool = False) -> Turn:
    """By `place`, among the jobs that the worker could run if idle, and that no limit holds.

    A job that must wait for CPUs, memory or a GPU holds back later ones that would take them, or a
    stream of small jobs could starve it. Claims and waiting reasons both go by this. With `lock`,
    the job is this transaction's to start, and other claims wait until it ends.
    """
    if worker.only_job or worker.only_study:
        return _dedicated_turn(connection, worker, lock)
    every = without_gpus = _Search(connection, worker)
    if every.heads and room.gpu_share < worker.gpus:
        without_gpus = _Search(connection, replace(worker, gpus=0))
    if every.heads and lock:
        shares.lock(connection)
    turn = every.turn(lock)
    if turn.job and gpus_needed(turn.job, worker) > room.gpu_share:
        return without_gpus.turn(lock)._replace(passed_over=turn.job)
    return turn


def _dedicated_turn(connection: sa.Connection, worker: Profile, lock: bool) -> Turn:
    if lock:
        shares.lock(connection)
    standings = Standings(connection)
    standings.settle([], _queued_projects(connection, standings, []))
    own = jobs.c.id == worker.only_job if worker.only_job else jobs.c.study_id == worker.only_study
    query = _IN_TURN.where(own, jobs.c.project.not_in(standings.at_limit))
    query = query.with_for_update(skip_locked=True) if lock else query
    return Turn(standings, connection.execute(query).one_or_none())


def _queued_projects(
    connection: sa.Connection, standings: Standings, heads: Sequence[Head]
) -> Collection[str]:
    """The other queues are looked for only if they could bear on a lead."""
    names = {head.project for head in heads}
    return names if standings.known <= names else set(connection.scalars(_NAMES))


def note_wait(connection: sa.Connection, job: Row) -> None:
    """Its turn has come, and it does not fit."""
    if job.precedence == Precedence.NONE:
        _set_precedence(connection, [job.serial], Precedence.REACHED)


def note_start(connection: sa.Connection, turn: Turn, job: Row) -> None:
    """Record whom a job goes ahead of, and the standings that the next claim starts from."""
    standings = turn.standings

    def loses_its_turn(head: Head) -> bool:
        is_older_and_level = head.serial < job.serial and standings.load(head.project) == load
        return head.precedence == Precedence.REACHED or is_older_and_level

    load = standings.load(job.project)
    rivals = (head for head in turn.rivals if head.priority == job.priority)
    if overtaken := [head.serial for head in rivals if loses_its_turn(head)]:
        _set_precedence(connection, overtaken, Precedence.DUE)
    standings.save(connection)


def _set_precedence(connection: sa.Connection, serials: list[int], precedence: Precedence) -> None:
    """A claim never waits for a job's row, so it cannot deadlock with whatever holds one."""
    free = sa.select(jobs.c.serial).where(jobs.c.serial.in_(serials), IS_QUEUED).correlate(None)
    statement = jobs.update().where(jobs.c.serial.in_(free.with_for_update(skip_locked=True)))
    connection.execute(statement.values(precedence=precedence.value))


class Shortage(NamedTuple):
    resource: Literal["CPU", "GPU", "memory"]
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
    if (memory := memory_for(job.memory_gb, worker.memory_gb)) > room.memory_gb:
        return Shortage("memory", memory, room.memory_gb)
    return None


def gpus_needed(job: Row, worker: Profile) -> float:
    return float(min(job.gpu_share, worker.gpus) if job.needs_gpu else 0)


def head(
    connection: sa.Connection, project: str | None, limit: int, kind: Kind = Kind.JOB
) -> Sequence[Row]:
    """The first queued jobs of a project, each with its `position` among those of all projects."""
    if not (first := positions.of_first(connection, project, limit, kind)):
        return []
    position = sa.case(first, value=jobs.c.serial).label("position")
    query = sa.select(jobs, position).where(jobs.c.serial.in_(first)).order_by(position)
    return connection.execute(query).all()


def length(connection: sa.Connection, project: str | None) -> int:
    query = sa.select(sa.func.count()).where(IS_QUEUED)
    query = query if project is None else query.where(jobs.c.project == project)
    return connection.execute(query).scalar_one()


def kinds(connection: sa.Connection) -> list[bool]:
    """Each value of `needs_gpu` that a queued job has, unless its project's limit holds it."""
    may_start = sa.exists().where(IS_QUEUED)
    if at_limit := Standings(connection).at_limit:  # Naming the others spares reading its queue.
        others = set(connection.scalars(_NAMES)) - at_limit.keys()
        may_start = may_start.where(jobs.c.project.in_(others))
    return [
        needs_gpu
        for needs_gpu in (False, True)
        if connection.scalar(sa.select(may_start.where(jobs.c.needs_gpu == needs_gpu)))
    ]
