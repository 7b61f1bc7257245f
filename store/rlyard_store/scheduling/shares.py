"""How far each project is from its fair share, and which projects are at their limits.

A project's *lead* is how much more it has used than the waiting project that has used least, in
CPU-seconds for each unit of its weight. Since no lead is below 0, no project saves up credit, and
use that kept nobody waiting is not held against anyone. An idle project's lead is forgiven.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import Now
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.projects import holdings, projects, share_ledger

CPUS_PER_GPU = 8
_LEAST_TYPICAL_SECONDS = 1.0
_TYPICAL_SMOOTHING = 0.25
# A worker that freezes while it has the lock loses its connection, and so the lock, soon after.
_CLAIM_LOCK = sa.select(
    sa.func.set_config("idle_in_transaction_session_timeout", "3s", True),
    sa.func.pg_advisory_xact_lock(int.from_bytes(b"claims")),
)


def _size(cpus: sa.Column[int], gpus: sa.Column[float]) -> sa.ColumnElement[float]:
    """An attempt counts as its CPUs, or as the CPUs that its GPUs are worth if those are more."""
    return sa.case((gpus * CPUS_PER_GPU > cpus, gpus * CPUS_PER_GPU), else_=cpus)


# Built once, since every claim runs them.
_IS_RUNNING = jobs.c.state == JobState.RUNNING.value
_LEDGER = sa.select(Now(), sa.select(share_ledger.c.ledger).scalar_subquery())
_SAVE = share_ledger.update().values(ledger=sa.bindparam("new"))
_SETTINGS = sa.select(projects.c.name, projects.c.weight, projects.c.max_running_jobs)
# In one statement, so that an attempt which ends meanwhile is seen exactly once.
_ATTEMPTS: sa.Executable = sa.union_all(
    sa.select(
        holdings.c.project,
        _size(holdings.c.cpus, holdings.c.gpus),
        sa.literal(0),
        holdings.c.submitted_at,
        holdings.c.claimed_at,
        holdings.c.ended_at,
    ).where(holdings.c.ended_at > sa.bindparam("since")),
    sa.select(
        jobs.c.project,
        sa.func.sum(_size(jobs.c.cpus, jobs.c.held_gpus)),
        sa.func.count(),
        *(sa.null().label(name) for name in ("submitted_at", "claimed_at", "ended_at")),
    )
    .where(_IS_RUNNING)
    .group_by(jobs.c.project),
)


class Head(NamedTuple):
    """The first queued job of one project, among those that a worker could run."""

    project: str
    serial: int
    priority: int
    created_at: float
    precedence: int
    is_alone: bool  # Its project has no other queued job.


class _Ended(NamedTuple):
    project: str
    size: float
    submitted_at: float
    claimed_at: float
    ended_at: float


@dataclass
class Ledger:
    """What each claim leaves for the next."""

    settled_at: float
    leads: dict[str, float] = field(default_factory=dict)  # Only those above 0.
    waiting: list[str] = field(default_factory=list)  # The projects that it could have served.
    typical_seconds: float | None = None  # How long recent attempts have lasted.


def lock(connection: sa.Connection) -> None:
    """Claims take turns, so that each sees all earlier ones. SQLite has one writer anyway.

    Take this before any row's lock. Nothing but a claim waits for it.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(_CLAIM_LOCK)


class Standings:
    """The ledger, and what has run since it was written. `settle` brings the two together."""

    def __init__(self, connection: sa.Connection) -> None:
        self._now, saved = connection.execute(_LEDGER).one()
        self._is_new = saved is None
        self._ledger = Ledger(self._now) if saved is None else Ledger(**saved)
        self._running: dict[str, float] = {}  # The total size of each project's running attempts.
        self._ended: list[_Ended] = []
        counts = {}
        attempts = connection.execute(_ATTEMPTS, {"since": self._ledger.settled_at})
        for project, size, count, *times in attempts.all():
            if count:
                self._running[project], counts[project] = size, count
            else:
                self._ended.append(_Ended(project, size, *times))
        settings = connection.execute(_SETTINGS).all()
        self._weights: dict[str, float] = defaultdict(lambda: 1.0)
        self._weights |= {name: weight for name, weight, _ in settings}
        # Each project that may start no job, with its `max_running_jobs`.
        self.at_limit: dict[str, int] = {
            name: limit
            for name, _, limit in settings
            if limit is not None and counts.get(name, 0) >= limit
        }

    @property
    def known(self) -> set[str]:
        """The projects that may have a lead."""
        return {*self._ledger.leads, *self._running, *(each.project for each in self._ended)}

    def load(self, project: str, more: int = 0) -> float:
        """Lower is further below its share. `more` supposes that so many one-CPU jobs had started.

        What a project runs is charged ahead, for as long as a typical attempt lasts. Otherwise
        slots that come free together would all go to the same project.
        """
        seconds = max(self._ledger.typical_seconds or 0, _LEAST_TYPICAL_SECONDS)
        ahead = (self._running.get(project, 0) + more) * seconds / self._weights[project]
        return self._ledger.leads.get(project, 0) + ahead

    def settle(self, heads: Sequence[Head], queued: Collection[str]) -> None:
        """Bring the leads up to the present. Call it once.

        `heads` are the jobs that compete for a slot, and `queued` are the projects with any job
        in the queue.
        """
        ledger, since, waited = self._ledger, self._ledger.settled_at, set(self._ledger.waiting)
        fresh = {head.project: head.created_at for head in heads if head.created_at > since}
        earlier = [head for head in heads if head.project in waited and head.project not in fresh]
        if len(earlier) < len(heads):  # Whoever joins starts level with the least served.
            self._charge(min([self._now, *fresh.values()]))
            self._level(earlier, set(queued) - fresh.keys())
        self._charge(self._now)
        self._level(heads, queued)
        self._forgive_the_idle(heads, queued)
        ledger.waiting = [head.project for head in heads]
        for each in self._ended:
            seconds = max(each.ended_at - each.claimed_at, 0)
            typical = ledger.typical_seconds or seconds
            ledger.typical_seconds = typical + _TYPICAL_SMOOTHING * (seconds - typical)

    def save(self, connection: sa.Connection) -> None:
        if self._is_new:
            connection.execute(share_ledger.insert().values(id=1, ledger=vars(self._ledger)))
        else:
            connection.execute(_SAVE, {"new": vars(self._ledger)})

    def _charge(self, until: float) -> None:
        leads, since = self._ledger.leads, self._ledger.settled_at
        used = [(project, size * (until - since)) for project, size in self._running.items()]
        for each in self._ended:
            seconds = min(each.ended_at, until) - max(each.claimed_at, since)
            used.append((each.project, each.size * seconds))
        for project, amount in used:
            if amount > 0:
                leads[project] = leads.get(project, 0) + amount / self._weights[project]
        self._ledger.settled_at = until

    def _level(self, heads: Sequence[Head], queued: Collection[str]) -> None:
        """Measure the leads from the least served of those that compete, at the top priority."""
        top = max((head.priority for head in heads), default=0)
        rivals = {head.project for head in heads if head.priority == top}
        floor = self._least(rivals)
        # Those that wait for something else, such as a GPU, keep their leads over each other.
        apart = set(queued) - rivals - self.at_limit.keys()
        self._lower(apart, min(floor, self._least(apart)))
        self._lower(self._ledger.leads.keys() - apart, floor)

    def _forgive_the_idle(self, heads: Sequence[Head], queued: Collection[str]) -> None:
        """Those that an idle project went ahead of are forgiven as much.

        Otherwise projects that keep coming back with one job could shut out one that has a lead.
        """
        leads = self._ledger.leads
        submitted = {each.project: each.submitted_at for each in self._ended}
        for project in leads.keys() - self._running.keys() - set(queued):
            lead = leads.pop(project, 0)
            passed = [head.project for head in heads if head.created_at < submitted.get(project, 0)]
            if passed:
                self._lower(passed, min(lead, self._least(passed)))

    def _least(self, names: Collection[str]) -> float:
        return min((self._ledger.leads.get(name, 0) for name in names), default=math.inf)

    def _lower(self, names: Collection[str], amount: float) -> None:
        leads = self._ledger.leads
        for name in names if amount else ():
            if (lead := leads.pop(name, 0) - amount) > 0:
                leads[name] = lead


def is_limited(connection: sa.Connection, project: str) -> bool:
    limit = sa.select(projects.c.max_running_jobs).where(projects.c.name == project)
    return connection.scalar(limit) is not None
