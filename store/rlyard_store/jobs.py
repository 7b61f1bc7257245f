"""Creating, finding and listing jobs, and evaluations as far as they are alike."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, Unpack

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.records.jobs import Job, JobState
from rlyard_schemas.records.needs import needed_by
from rlyard_schemas.records.workers import extra_for
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.validation import parse_spec
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.integrations import mirrors
from rlyard_store.kinds import Kind, naming_of
from rlyard_store.scheduling.roster import gpus_for
from rlyard_store.scheduling.transitions import record_event, update
from rlyard_store.tables.jobs import job_labels, job_needs, jobs

_MOST_SEARCHED_BYTES = 2600  # PostgreSQL refuses to index much more.
_HINTS = {
    "study": " For a study, use `rlyard studies`.",
    "eval": " For an evaluation, use `rlyard evaluations`.",
}
_IS_EVALUATION = jobs.c.kind == Kind.EVALUATION.value
# By a subquery, so that each index which lacks `kind` can still answer without the table.
IS_JOB = jobs.c.serial.not_in(sa.select(jobs.c.serial).where(_IS_EVALUATION).correlate(None))


class Filters(TypedDict, total=False):
    kind: Kind  # By default, jobs.
    states: Sequence[JobState]
    project: str | None
    labels: Sequence[tuple[str, str | None]]  # With None, any value will do.
    name: str | None
    study_id: str | None


def create(
    connection: sa.Connection,
    spec: JobSpec,
    job_id: str,
    idempotency_key: str | None = None,
    origin: dict[str, Any] | None = None,
    study_id: str | None = None,
    created_by: str | None = None,
) -> Row:
    return enqueue(
        connection,
        spec,
        id=job_id,
        search_text=search_text(job_id, spec, _task_of(spec)),
        origin=origin,
        study_id=study_id,
        created_by=created_by,
        needs_gpu=spec.resources.device == "cuda",
        gpu_share=gpus_for(spec),
        memory_gb=spec.resources.memory_gb or 0,
        states_memory=spec.resources.memory_gb is not None,
        extra=extra_for(spec),
        idempotency_key=idempotency_key,
        total_steps=spec.as_submitted().get("total_steps"),
    )


def enqueue(connection: sa.Connection, spec: JobSpec | EvaluationRequest, **columns: Any) -> Row:
    submitted = spec.as_submitted()
    statement = jobs.insert().values(
        project=spec.project,
        state=JobState.QUEUED.value,
        priority=spec.priority,
        spec=submitted,
        cpus=spec.resources.cpus,
        max_retries=spec.max_retries,
        created_at=Now(),
        **columns,
    )
    job = connection.execute(statement.returning(jobs)).one()
    _index_labels(connection, job, spec.labels)
    if needs := needed_by(submitted):
        connection.execute(job_needs.insert(), [{"job": job.serial, "need": n} for n in needs])
    record_event(connection, job, "Submitted.")
    return job


def rename(connection: sa.Connection, job: Row, name: str | None, labels: dict[str, str]) -> Row:
    """The caller has locked the job's row."""
    connection.execute(job_labels.delete().where(job_labels.c.job == job.serial))
    _index_labels(connection, job, labels)
    mirrors.note_change(connection, job)
    return index_text(connection, update(connection, job, naming={"name": name, "labels": labels}))


def index_text(connection: sa.Connection, job: Row) -> Row:
    """Let a search find a job by what it is called today, and by the algorithm that it chose."""
    spec = parse_spec((job.resolved or job.spec) | naming_of(job))
    return update(connection, job, search_text=search_text(job.id, spec, _task_of(spec)))


def _index_labels(connection: sa.Connection, job: Row, labels: dict[str, str]) -> None:
    if rows := [{"job": job.serial, "key": key, "value": value} for key, value in labels.items()]:
        connection.execute(job_labels.insert(), rows)


def _task_of(spec: JobSpec) -> str:
    return f"{spec.algorithm.name} on {spec.env.name}"


def search_text(job_id: str, spec: JobSpec | EvaluationRequest, subject: str) -> str:
    """What a list shows of it. This leaves out the default project."""
    project = "" if spec.project == "default" else spec.project
    labels = map("=".join, spec.labels.items())
    text = _fold(" ".join([job_id, spec.name or "", subject, project, *labels]))
    return text.encode()[:_MOST_SEARCHED_BYTES].decode(errors="ignore")


def _fold(text: str) -> str:
    """Without regard to case or spacing. SQLite itself knows the case of ASCII letters only."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def get(
    connection: sa.Connection,
    job_id: str,
    *,
    project: str | None = None,
    lock: bool = False,
    kind: Kind = Kind.JOB,
) -> Row:
    query = jobs.select().where(jobs.c.id == job_id, jobs.c.kind == kind.value)
    if project is not None:
        query = query.where(jobs.c.project == project)
    job = connection.execute(query.with_for_update() if lock else query).one_or_none()
    if job is None:
        hint = _HINTS.get(job_id.partition("_")[0], "") if kind == Kind.JOB else ""
        raise RefusalError(RefusalCode.NOT_FOUND, f"There is no {kind} {job_id}.{hint}")
    return job


def submitted_with(connection: sa.Connection, project: str, idempotency_key: str) -> Row | None:
    query = jobs.select().where(
        jobs.c.project == project, jobs.c.idempotency_key == idempotency_key
    )
    return connection.execute(query).one_or_none()


def newest_first(
    connection: sa.Connection, *, limit: int, before: int | None = None, **filters: Unpack[Filters]
) -> Sequence[Row]:
    newest = jobs.c.serial.desc()
    query = sa.select(jobs.c.serial).where(*_conditions(filters)).order_by(newest).limit(limit)
    if before is not None:
        query = query.where(jobs.c.serial < before)
    # In two steps, so that an index alone can answer the first.
    page = jobs.select().where(jobs.c.serial.in_(query.correlate(None)))
    return connection.execute(page.order_by(newest)).all()


def count(connection: sa.Connection, **filters: Unpack[Filters]) -> int:
    query = sa.select(sa.func.count()).select_from(jobs).where(*_conditions(filters))
    return connection.execute(query).scalar_one()


def _conditions(filters: Filters) -> Iterator[sa.ColumnElement[bool]]:
    yield _IS_EVALUATION if filters.get("kind") == Kind.EVALUATION else IS_JOB
    if states := filters.get("states"):
        yield jobs.c.state.in_([state.value for state in states])
    if (project := filters.get("project")) is not None:
        yield jobs.c.project == project
    if (study_id := filters.get("study_id")) is not None:
        yield jobs.c.study_id == study_id
    if part := _fold(filters.get("name") or ""):
        yield jobs.c.search_text.contains(part, autoescape=True)
    for key, value in filters.get("labels", ()):
        labelled = sa.select(job_labels.c.job).where(job_labels.c.key == key)
        if value is not None:
            labelled = labelled.where(job_labels.c.value == value)
        yield jobs.c.serial.in_(labelled)


def delete(connection: sa.Connection, job: Row) -> None:
    connection.execute(jobs.delete().where(jobs.c.serial == job.serial))


def present(job: Row, waiting_reason: str | None) -> Job:
    return Job.model_validate(fields_of(job) | naming_of(job) | {"waiting_reason": waiting_reason})
