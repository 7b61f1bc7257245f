"""The order of the queue, which claims, waiting reasons and positions all go by."""

from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.scheduling.shares import Head, Standings
from rlyard_store.tables.jobs import jobs

IS_QUEUED = jobs.c.state == JobState.QUEUED.value
BY_PROJECT = (jobs.c.project, jobs.c.priority.desc(), jobs.c.serial)


class Precedence(IntEnum):
    """Projects' loads keep changing, so a large job could lose its turn each time that it came."""

    NONE = 0
    REACHED = 1  # Its turn has come, and it had to wait for room.
    DUE = 2  # Another project's job has since gone first, which none may do again.


def place(standings: Standings, head: Head, behind: int = 0) -> tuple[float, ...]:
    """The order of the queue, lowest first: by priority, then by share, and then by age.

    With `behind`, it is that of the job so many places behind `head` in its project's queue. Of
    projects that are level, one that asks for a single job goes first.
    """
    is_due = head.precedence == Precedence.DUE and not behind
    load = standings.load(head.project, behind)
    return -head.priority, not is_due, load, not head.is_alone, head.serial


def in_project(project: Any) -> sa.ColumnElement[bool]:
    """As a range, so that only the index of projects' queues can give rows `BY_PROJECT`.

    With an equality, PostgreSQL may walk the whole queue for a project that it thinks is large.
    """
    return jobs.c.project.between(project, project)


def heads_where(condition: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    """A query for each project's `Head`. It hops through the index from one project to the next."""
    in_turn = sa.select(jobs.c.serial).where(IS_QUEUED).order_by(*BY_PROJECT).limit(1)
    found = jobs.alias()
    columns = sa.select(*(found.c[name] for name in Head._fields[:-1]))
    first = in_turn.where(condition)
    heads = columns.where(found.c.serial == first.scalar_subquery()).cte("heads", recursive=True)
    following = first.where(jobs.c.project > heads.c.project).correlate(heads).scalar_subquery()
    heads = heads.union_all(columns.join_from(heads, found, found.c.serial == following))
    second = in_turn.where(in_project(heads.c.project)).offset(1).correlate(heads)
    return sa.select(heads, second.scalar_subquery().is_(None))


EVERY_HEAD = heads_where(sa.true())
