"""Holding jobs and evaluations to their project's `max_priority`."""

from typing import Any, TypeVar

import sqlalchemy as sa

from rlyard_api.service.projects import require_priority
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.spec.job import JobSpec
from rlyard_store import projects
from rlyard_store.database import Row

Spec = TypeVar("Spec", JobSpec, EvaluationRequest)


def admit(connection: sa.Connection, spec: Spec) -> Spec:
    """Refuse a spec that asks for too much. One that gives no priority is capped instead."""
    if "priority" in spec.model_fields_set:
        require_priority(connection, spec.project, spec.priority)
        return spec
    return cap(connection, spec)


def cap(connection: sa.Connection, spec: Spec) -> Spec:
    limit = _limit_below(connection, spec.project, spec.priority)
    return spec if limit is None else spec.model_copy(update={"priority": limit})


def changes_to_cap(connection: sa.Connection, job: Row, resolved: Any) -> dict[str, Any]:
    """What to change in the row of a job that is queued again, if its limit has been lowered."""
    if (limit := _limit_below(connection, job.project, job.priority)) is None:
        return {}
    return {"priority": limit, "resolved": resolved and resolved | {"priority": limit}}


def as_capped_in(connection: sa.Connection, spec: JobSpec, earlier: Row) -> JobSpec:
    """A repeat of an `earlier` job's spec, with any priority that the limit gave to that job."""
    has_limit = projects.get(connection, spec.project).max_priority is not None
    kept = earlier.spec.get("priority", 0)
    if has_limit and kept < 0 and "priority" not in spec.model_fields_set:
        return spec.model_copy(update={"priority": kept})
    return spec


def _limit_below(connection: sa.Connection, project: str, priority: int) -> int | None:
    limit = projects.get(connection, project).max_priority
    return limit if limit is not None and limit < priority else None
