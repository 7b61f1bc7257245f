"""The one place where a job's state changes, and the history that this leaves."""

from typing import Any

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.jobs import TRANSITIONS, Event, JobState, Summary
from rlyard_schemas.records.webhooks import EventType
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.integrations import counters, mirrors, outbox
from rlyard_store.kinds import Kind, naming_of
from rlyard_store.scheduling import usage
from rlyard_store.tables.jobs import job_events, jobs

# Built once, since they run all the time, and building a statement takes longer than running it.
_UPDATE = jobs.update().where(jobs.c.serial == sa.bindparam("job_serial")).returning(jobs)
_ADD_EVENT = job_events.insert().values(time=Now()).returning(job_events.c.id)
_SINCE_LAST_EVENT = (
    sa.select(Now() - job_events.c.time)
    .where(job_events.c.job == sa.bindparam("job"))
    .order_by(job_events.c.id.desc())
    .limit(1)
)


def change_state(
    connection: sa.Connection, job: Row, state: JobState, reason: str, **changes: Any
) -> Row:
    """Move a job whose row the caller has locked, and return the new row."""
    if state not in TRANSITIONS[JobState(job.state)]:
        detail = f"{job.kind.capitalize()} {job.id} is {job.state}, so it cannot become {state}."
        raise RefusalError(RefusalCode.WRONG_STATE, detail)
    values = {
        "state": state.value,
        "pause_requested": False,
        "lease_expires_at": None,
        "claimed_at": Now() if state == JobState.RUNNING else None,
        "finished_at": Now() if state.finished else None,
    }
    if state == JobState.RUNNING:
        _count_wait(connection, job)
    elif job.state == JobState.RUNNING:
        usage.record(connection, job)
    changed = update(connection, job, **values | changes)
    record_event(connection, changed, reason, changes.get("resumed_from_step"))
    return changed


def _count_wait(connection: sa.Connection, job: Row) -> None:
    seconds = connection.scalar(_SINCE_LAST_EVENT, {"job": job.serial})
    counters.add_wait(connection, seconds or 0.0)


def update(connection: sa.Connection, job: Row, **changes: Any) -> Row:
    return connection.execute(_UPDATE.values(changes), {"job_serial": job.serial}).one()


def record_event(
    connection: sa.Connection, job: Row, reason: str, resumed_from_step: int | None = None
) -> None:
    event = {
        "job": job.serial,
        "state": job.state,
        "attempt": job.attempt,
        "reason": reason,
        "resumed_from_step": resumed_from_step,
    }
    event_id = connection.execute(_ADD_EVENT, event).scalar_one()
    news = _in_brief(job) | {"reason": reason, "event_id": event_id}
    outbox.publish(connection, EventType(f"{job.kind}.{job.state}"), job.project, news)
    if job.kind == Kind.JOB:
        mirrors.note_change(connection, job)


def _in_brief(job: Row) -> dict[str, Any]:
    """No settings and no traceback, since either may hold what a receiver should not see."""
    brief = {
        "id": job.id,
        **naming_of(job),
        "project": job.project,
        "state": job.state,
        "attempt": job.attempt,
        "error": job.error and {key: job.error[key] for key in ("code", "message")},
    }
    if job.kind == Kind.JOB:
        brief |= {"study_id": job.study_id, "step": job.step, "summary": Summary(**job.summary)}
    return brief


def events(connection: sa.Connection, job: Row, after: int = 0) -> list[Event]:
    query = job_events.select().where(job_events.c.job == job.serial, job_events.c.id > after)
    return [
        Event.model_validate(fields_of(row))
        for row in connection.execute(query.order_by(job_events.c.id))
    ]
