"""Where queued jobs stand among those of all projects.

Within a project this is exact. Between projects it is an estimate, which takes every job to be
of one size and length, and puts last the projects that are at their limits.
"""

from bisect import bisect_left
from functools import partial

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
_OTHER = jobs.alias()
_BEHIND = sa.select(sa.func.count()).where(
    *(_OTHER.c[name] == jobs.c[name] for name in ("state", "project", "priority")),
    _OTHER.c.serial < jobs.c.serial,
)
_FIRST_OF_PROJECT = (
    sa.select(jobs.c.serial, jobs.c.priority, _BEHIND.scalar_subquery())
    .where(IS_QUEUED, order.in_project(sa.bindparam("project")))
    .order_by(*BY_PROJECT)
)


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
    query = _FIRST_OF_PROJECT.where(jobs.c.kind == kind.value).limit(limit)
    first: list[tuple[Place, int]] = []
    for best, name in sorted((forecast.place(h.project, h.priority, 0), h.project) for h in heads):
        if len(first) == limit and first[-1][0] < best:
            break
        for serial, priority, behind in connection.execute(query, {"project": name}):
            first.append((forecast.place(name, priority, behind), serial))
        first = sorted(first)[:limit]
    return {serial: forecast.position(place) for place, serial in first}
