"""Where queued jobs stand among those of all projects.

Within a project this is exact. Between projects it is an estimate, which takes every job to be
of one size and length, and puts last the projects that are at their limits.
"""

from bisect import bisect_left
from collections import Counter
from functools import partial
from typing import Any

import sqlalchemy as sa

from rlyard_store.kinds import Kind
from rlyard_store.scheduling import order
from rlyard_store.scheduling.order import BY_PROJECT, IS_QUEUED, Precedence
from rlyard_store.scheduling.shares import Head, Standings
from rlyard_store.tables.jobs import jobs

Place = tuple[float, ...]

_LANES = (
    sa.select(jobs.c.project, jobs.c.priority, sa.func.min(jobs.c.serial), sa.func.count())
    .where(IS_QUEUED)
    .group_by(jobs.c.project, jobs.c.priority)
)
_PROJECTS_WITH_EVALUATIONS = sa.select(jobs.c.project).where(
    jobs.c.kind == Kind.EVALUATION.value, jobs.c.finished_at.is_(None)
)


def _first_of_project() -> sa.Select[*tuple[Any, ...]]:
    """A query for its first jobs of a kind, each with how many places it is behind the one before.

    To count from the front of the lane would read a long queue once for each job at its back.
    """
    first = (
        sa.select(jobs.c.serial, jobs.c.project, jobs.c.priority)
        .where(IS_QUEUED, order.in_project(sa.bindparam("project")))
        .where(jobs.c.kind == sa.bindparam("kind"))
        .order_by(*BY_PROJECT)
        .limit(sa.bindparam("limit"))
        .subquery()
    )
    before = sa.func.lag(first.c.serial).over(
        partition_by=first.c.priority, order_by=first.c.serial
    )
    found = sa.select(first, sa.func.coalesce(before, 0).label("before")).subquery()
    gap = sa.select(sa.func.count()).where(
        IS_QUEUED,
        jobs.c.project == found.c.project,
        jobs.c.priority == found.c.priority,
        jobs.c.serial.between(found.c.before, found.c.serial - 1),
    )
    return sa.select(found.c.serial, found.c.priority, gap.scalar_subquery()).order_by("serial")


_FIRST_OF_PROJECT = _first_of_project()


class _Forecast:
    """The queue as lanes: one project's jobs of one priority, which start by age."""

    def __init__(self, connection: sa.Connection) -> None:
        self._standings = standings = Standings(connection)
        self.heads = {row.project: Head(*row) for row in connection.execute(order.EVERY_HEAD)}
        free = [head for head in self.heads.values() if head.project not in standings.at_limit]
        standings.settle(free, self.heads)
        self._lanes: dict[tuple[str, int], tuple[Head, int]] = {}
        for project, priority, serial, count in connection.execute(_LANES):
            if (head := self.heads[project]).serial != serial:
                head = head._replace(priority=priority, serial=serial, precedence=Precedence.NONE)
            self._lanes[project, priority] = head, count

    def place(self, project: str, priority: int, behind: int) -> Place:
        head, _ = self._lanes[project, priority]
        return project in self._standings.at_limit, *order.place(self._standings, head, behind)

    def position(self, place: Place) -> int:
        return 1 + sum(
            bisect_left(range(count), place, key=partial(self.place, *lane))
            for lane, (_, count) in self._lanes.items()
            if self.place(*lane, 0) < place
        )


def of_first(
    connection: sa.Connection, project: str | None, limit: int, kind: Kind
) -> dict[int, int]:
    """From serial to position, counted from 1, for the first jobs of one project or of all."""
    names = None if project is None else {project}
    if kind == Kind.EVALUATION:  # They are few, so most projects' queues need not be searched.
        having = set(connection.scalars(_PROJECTS_WITH_EVALUATIONS))
        if not (names := having if names is None else having & names):
            return {}
    forecast = _Forecast(connection)
    heads = (head for name, head in forecast.heads.items() if names is None or name in names)
    first: list[tuple[Place, int]] = []
    for best, name in sorted((forecast.place(h.project, h.priority, 0), h.project) for h in heads):
        if len(first) == limit and first[-1][0] < best:
            break
        behind: Counter[int] = Counter()  # By priority.
        wanted = {"project": name, "kind": kind.value, "limit": limit}
        for serial, priority, gap in connection.execute(_FIRST_OF_PROJECT, wanted):
            behind[priority] += gap
            first.append((forecast.place(name, priority, behind[priority]), serial))
        first = sorted(first)[:limit]
    return {serial: forecast.position(place) for place, serial in first}
