"""Creating, finding and listing jobs."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, Unpack

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.jobs import Job, JobState
from rlyard_schemas.records.needs import needed_by
from rlyard_schemas.records.workers import extra_for
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.scheduling.roster import gpus_for
from rlyard_store.scheduling.transitions import record_event
from rlyard_store.tables.jobs import job_labels, job_needs, jobs

_MOST_SEARCHED_BYTES = 2600  # PostgreSQL refuses to index much more.


class Filters(TypedDict, total=False):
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
) -> Row:
    submitted = spec.as_submitted()
    statement = jobs.insert().values(
        id=job_id,
        project=spec.project,
        state=JobState.QUEUED.value,
        priority=spec.priority,
        search_text=search_text(job_id, spec),
        spec=submitted,
        origin=origin,
        study_id=study_id,
        cpus=spec.resources.cpus,
        needs_gpu=spec.resources.device == "cuda",
        gpu_share=gpus_for(spec),
        extra=extra_for(spec),
        idempotency_key=idempotency_key,
        total_steps=submitted.get("total_steps"),
        max_retries=spec.max_retries,
        created_at=Now(),
    )
    job = connection.execute(statement.returning(jobs)).one()
    if spec.labels:
        labels = [{"job": job.serial, "key": k, "value": v} for k, v in spec.labels.items()]
        connection.execute(job_labels.insert(), labels)
    if needs := needed_by(submitted):
        connection.execute(job_needs.insert(), [{"job": job.serial, "need": n} for n in needs])
    record_event(connection, job, "Submitted.")
    return job


def search_text(job_id: str, spec: JobSpec) -> str:
    """What a list shows of a job. It leaves out the default project."""
    task = f"{spec.algorithm.name} on {spec.env.name}"
    project = "" if spec.project == "default" else spec.project
    labels = map("=".join, spec.labels.items())
    text = _fold(" ".join([job_id, spec.name or "", task, project, *labels]))
    return text.encode()[:_MOST_SEARCHED_BYTES].decode(errors="ignore")


def _fold(text: str) -> str:
    """Without regard to case or spacing. SQLite itself knows the case of ASCII letters only."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def get(
    connection: sa.Connection, job_id: str, *, project: str | None = None, lock: bool = False
) -> Row:
    query = jobs.select().where(jobs.c.id == job_id)
    if project is not None:
        query = query.where(jobs.c.project == project)
    job = connection.execute(query.with_for_update() if lock else query).one_or_none()
    if job is None:
        hint = " For a study, use `rlyard studies`." if job_id.startswith("study_") else ""
        raise RefusalError(RefusalCode.NOT_FOUND, f"There is no job {job_id}.{hint}")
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
    fields = fields_of(job)
    fields["name"], fields["labels"] = job.spec.get("name"), job.spec.get("labels", {})
    return Job.model_validate(fields | {"waiting_reason": waiting_reason})
