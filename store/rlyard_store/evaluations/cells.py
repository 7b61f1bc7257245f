"""The episodes of an evaluation's cells, and the report on each cell that has ended."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from pydantic import BaseModel

from rlyard_schemas.evaluations.records import Difference, Failure, PlayedEpisode, Result
from rlyard_schemas.records.jobs import JobWarning
from rlyard_store.database import Row
from rlyard_store.evaluations.plan import Cell
from rlyard_store.tables.evaluations import evaluation_cells as cells
from rlyard_store.tables.evaluations import evaluation_episodes as batches

EPISODES_IN_A_BATCH = 1000


class Report(BaseModel):
    results: list[Result] = []
    differences: list[Difference] = []
    failures: list[Failure] = []
    warnings: list[JobWarning] = []

    @classmethod
    def joining(cls, reports: Sequence["Report"]) -> "Report":
        return cls(
            results=[row for each in reports for row in each.results],
            differences=[row for each in reports for row in each.differences],
            failures=[row for each in reports for row in each.failures],
            warnings=list(_placed_warnings([each for each in reports if each.results])),
        )


def _placed_warnings(scored: Sequence[Report]) -> Iterator[JobWarning]:
    """Each warning once, with the cells that gave it unless all did."""
    places = defaultdict(list)
    for report in scored:
        first = report.results[0]
        for warning in report.warnings:
            places[warning.code, warning.message].append(f"{first.policy} in {first.scenario}")
    for (code, message), where in places.items():
        prefix = "" if len(where) == len(scored) else f"For {', '.join(where)}: "
        yield JobWarning(code=code, message=prefix + message)


def add_episodes(
    connection: sa.Connection, job: Row, cell: Cell, first: int, episodes: Sequence[PlayedEpisode]
) -> None:
    packed = [each.model_dump(mode="json") for each in episodes]
    place = {"job": job.serial, "cell": cell.number, "first": first}
    connection.execute(batches.insert().values(**place, episodes=packed))


def batch_from(connection: sa.Connection, job: Row, cell: Cell, first: int) -> list[PlayedEpisode]:
    """The batch that begins with that episode. After the last, it is empty."""
    query = sa.select(batches.c.episodes).where(
        batches.c.job == job.serial, batches.c.cell == cell.number, batches.c.first == first
    )
    return [PlayedEpisode(**each) for each in connection.scalar(query) or ()]


def episodes_of(connection: sa.Connection, job: Row, cell: Cell) -> Iterator[PlayedEpisode]:
    first = 0
    while batch := batch_from(connection, job, cell, first):
        yield from batch
        first += len(batch)


def finish(connection: sa.Connection, job: Row, cell: Cell, report: Report) -> None:
    document = report.model_dump(mode="json")
    connection.execute(cells.insert().values(job=job.serial, cell=cell.number, report=document))


def reports(connection: sa.Connection, job: Row) -> list[Report]:
    """Of the cells that have ended, which are the first in the order of play."""
    query = sa.select(cells.c.report).where(cells.c.job == job.serial).order_by(cells.c.cell)
    return [Report(**each) for each in connection.scalars(query)]


def count_ended(connection: sa.Connection, job: Row) -> int:
    return connection.execute(
        sa.select(sa.func.count()).where(cells.c.job == job.serial)
    ).scalar_one()


def rewind(connection: sa.Connection, job: Row) -> None:
    """Drop the episodes of a cell that was cut short. It is played again from its start."""
    is_unfinished = batches.c.cell >= count_ended(connection, job)
    connection.execute(batches.delete().where(batches.c.job == job.serial, is_unfinished))


def trim(connection: sa.Connection, job: Row, count: int) -> bool:
    """Drop the last `count` batches, if there are more than that. Returns whether there were."""
    of_job, place = batches.c.job == job.serial, (batches.c.cell, batches.c.first)
    last_first = sa.select(*place).where(of_job).order_by(*(each.desc() for each in place))
    if kept := connection.execute(last_first.offset(count).limit(1)).first():
        connection.execute(batches.delete().where(of_job, sa.tuple_(*place) > tuple(kept)))
    return kept is not None
