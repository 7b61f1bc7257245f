"""Holding jobs and evaluations to their project's `max_priority`.

Asking for more is refused. Work that is above the limit without having just asked to be gets the
limit instead: it gave no priority, or it is resumed or begun by a study after the limit fell.
"""

from typing import TypeVar

import sqlalchemy as sa

from rlyard_api.service.projects import require_priority
from rlyard_schemas.evaluations.records import EvaluationSummary
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.records.jobs import Job
from rlyard_schemas.spec.job import JobSpec
from rlyard_store import projects
from rlyard_store.database import Row
from rlyard_store.scheduling.transitions import update

Shown = TypeVar("Shown", Job, EvaluationSummary)


def require(connection: sa.Connection, spec: JobSpec | EvaluationRequest) -> None:
    if "priority" in spec.model_fields_set:
        require_priority(connection, spec.project, spec.priority)


def cap(connection: sa.Connection, work: Row) -> Row:
    """Call this in the transaction that queues it. Its spec stays as it was submitted."""
    limit = projects.get(connection, work.project).max_priority
    is_above = limit is not None and work.priority > limit
    return update(connection, work, priority=limit) if is_above else work


def with_cap(shown: Shown, work: Row) -> Shown:
    is_capped = work.priority < work.spec.get("priority", 0)
    return shown.model_copy(update={"capped_priority": work.priority}) if is_capped else shown
