"""The report on a cell that has ended."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.evaluations.records import RETURN, Failure
from rlyard_schemas.metrics import INFO_PREFIX
from rlyard_schemas.records.jobs import JobWarning
from rlyard_schemas.spec.job import EnvSpec
from rlyard_store.database import Row
from rlyard_store.evaluations import cells, scoring
from rlyard_store.evaluations.cells import Report
from rlyard_store.evaluations.plan import Cell, Plan
from rlyard_store.evaluations.scoring import Columns


def failed(cell: Cell, fault: Fault) -> Report:
    return Report(failures=[Failure(policy=cell.policy, scenario=cell.scenario, error=fault)])


def report_on(connection: sa.Connection, job: Row, plan: Plan, cell: Cell) -> Report:
    """From its stored episodes, and those of its scenario's baseline."""
    ours, total = scoring.columns_of(cells.episodes_of(connection, job, cell)), job.spec["episodes"]
    lost = total - _count(ours, RETURN)
    if 2 * lost >= total:
        message = f"Faults ended {lost:,} of {total:,} episodes, and the rest may be the easy ones."
        return failed(cell, Fault(code=FaultCode.NO_SCORE, message=message))
    baseline = plan.cell(plan.baseline, cell.scenario)
    theirs = (
        {} if cell == baseline else scoring.columns_of(cells.episodes_of(connection, job, baseline))
    )
    wanted = [
        RETURN,
        *(INFO_PREFIX + each for each in EnvSpec(**job.spec["env"]).named_info_metrics),
    ]
    metrics = [metric for metric in wanted if metric in ours]
    return Report(
        results=[scoring.result(cell, m, ours[m], plan.goals.get(m)) for m in metrics],
        differences=[
            found for m in metrics if (found := scoring.difference(cell, m, ours, theirs))
        ],
        warnings=list(_warnings(ours, total)),
    )


def _count(columns: Columns, metric: str) -> int:
    return int(np.count_nonzero(~np.isnan(columns[metric]))) if metric in columns else 0


def _warnings(ours: Columns, total: int) -> Iterator[JobWarning]:
    if (completed := _count(ours, RETURN)) < total:
        message = f"Faults ended {total - completed:,} of {total:,} episodes, which are left out."
        yield JobWarning(code="lost_episodes", message=message)
    for metric in ours:
        if _count(ours, metric) < completed:
            message = f"Some episodes gave no {metric}, so its figures are of the others."
            yield JobWarning(code="partial_info", message=message)
