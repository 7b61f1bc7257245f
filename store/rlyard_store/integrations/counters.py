"""Counts that every process adds to, and that outlive the jobs that they count."""

from bisect import bisect_left
from enum import StrEnum
from math import inf
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_store.tables.integrations import counters

WAIT_BOUNDS = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, inf)

# Built once, since every claim runs them.
_FREE_ROW = (
    sa.select(counters.c.id)
    .where(counters.c.name == sa.bindparam("name"), counters.c.label == sa.bindparam("label"))
    .limit(1)
    .with_for_update(skip_locked=True)
)
_ADD = (
    counters.update()
    .where(counters.c.id == sa.bindparam("row_id"))
    .values(times=counters.c.times + 1, total=counters.c.total + sa.bindparam("amount"))
)


class Counter(StrEnum):
    LEASE_EXPIRIES = "lease_expiries"
    WAITS = "waits"  # Labelled with the first of WAIT_BOUNDS that holds the seconds.


class Tally(NamedTuple):
    times: int = 0
    total: float = 0.0


def add(connection: sa.Connection, counter: Counter, label: str = "", amount: float = 0.0) -> None:
    """A row that another transaction holds is passed over, so counting never waits."""
    ours = {"name": counter.value, "label": label}
    if (row_id := connection.scalar(_FREE_ROW, ours)) is None:
        connection.execute(counters.insert().values(**ours, times=1, total=amount))
    else:
        connection.execute(_ADD, {"row_id": row_id, "amount": amount})


def add_wait(connection: sa.Connection, seconds: float) -> None:
    bound = WAIT_BOUNDS[bisect_left(WAIT_BOUNDS, seconds)]
    add(connection, Counter.WAITS, str(bound), max(seconds, 0))


def read(connection: sa.Connection, counter: Counter) -> dict[str, Tally]:
    query = sa.select(
        counters.c.label, sa.func.sum(counters.c.times), sa.func.sum(counters.c.total)
    )
    rows = connection.execute(query.where(counters.c.name == counter.value).group_by("label"))
    return {label: Tally(int(times), total) for label, times, total in rows}
