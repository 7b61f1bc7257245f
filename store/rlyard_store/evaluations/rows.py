"""Creating evaluations, finding those of a policy file, and presenting them."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_schemas.evaluations.records import EvaluationSummary
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.workers import extra_of
from rlyard_store import jobs
from rlyard_store.database import Row, fields_of
from rlyard_store.evaluations.plan import Plan
from rlyard_store.kinds import Kind, naming_of
from rlyard_store.tables.evaluations import evaluated_files
from rlyard_store.tables.jobs import jobs as table


def create(
    connection: sa.Connection,
    request: EvaluationRequest,
    plan: Plan,
    evaluation_id: str,
    idempotency_key: str | None,
    created_by: str | None,
) -> Row:
    """The request is complete: it has its `env`."""
    assert request.env
    versions = (each.version or "" for each in plan.players)
    subject = " ".join([request.env.name, *request.policies, *versions])
    row = jobs.enqueue(
        connection,
        request,
        kind=Kind.EVALUATION.value,
        id=evaluation_id,
        search_text=jobs.search_text(evaluation_id, request, subject),
        origin=plan.model_dump(mode="json"),
        needs_gpu=False,
        gpu_share=0,
        extra=extra_of(request.env, request.bundle),
        idempotency_key=idempotency_key,
        created_by=created_by,
        total_steps=request.episodes * len(plan.cells),
    )
    if plan.files:
        files = [{"job": row.serial, "sha256": sha256} for sha256 in plan.files]
        connection.execute(evaluated_files.insert(), files)
    return row


def submitted_with(connection: sa.Connection, key: str, project: str | None) -> Sequence[Row]:
    """Those with this idempotency key, in one project or in all."""
    query = table.select().where(
        table.c.kind == Kind.EVALUATION.value, table.c.idempotency_key == key
    )
    return connection.execute(query.where(table.c.project == project) if project else query).all()


def that_played(connection: sa.Connection, project: str, sha256: str, limit: int) -> Sequence[Row]:
    """Those that have succeeded, newest first."""
    query = (
        table.select()
        .join(evaluated_files, evaluated_files.c.job == table.c.serial)
        .where(evaluated_files.c.sha256 == sha256, table.c.project == project)
        .where(table.c.state == JobState.SUCCEEDED.value)
    )
    return connection.execute(query.order_by(table.c.serial.desc()).limit(limit)).all()


def present(evaluation: Row, waiting_reason: str | None) -> EvaluationSummary:
    plan = Plan.of(evaluation)
    return EvaluationSummary(
        **fields_of(evaluation),
        **naming_of(evaluation),
        waiting_reason=waiting_reason,
        policies=plan.players,
        scenarios=plan.scenarios,
        baseline=plan.baseline,
        episodes_played=evaluation.step,
        total_episodes=evaluation.total_steps,
    )
