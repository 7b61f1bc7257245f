"""Finding jobs and steering them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from rlyard_api.service import audit, priorities
from rlyard_api.service.access import Caller
from rlyard_api.service.paging import Pager
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.limits import Limits
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.edits import JobEdit
from rlyard_schemas.records.jobs import Job, JobPage, JobState
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.queries import JobQuery
from rlyard_schemas.spec.admission import why_code_is_needed
from rlyard_store import jobs, studies
from rlyard_store.database import DatabaseUnavailableError, Row
from rlyard_store.deletion import Find, delete_job
from rlyard_store.kinds import naming_of
from rlyard_store.scheduling import queue, waiting
from rlyard_store.scheduling.transitions import change_state, update
from rlyard_store.settings import Settings
from rlyard_store.store import Store

_PAGER = Pager(b"j")


def present_all(connection: sa.Connection, rows: Sequence[Row]) -> list[Job]:
    reasons = waiting.reasons(connection, [job for job in rows if job.state == JobState.QUEUED])
    return [priorities.with_cap(jobs.present(job, reasons.get(job.id)), job) for job in rows]


def present(connection: sa.Connection, job: Row) -> Job:
    return present_all(connection, [job])[0]


def require_code_if_needed(caller: Caller, spec: dict[str, Any], settings: Settings) -> None:
    if reason := why_code_is_needed(spec, settings.allowed_envs):
        caller.require(Scope.CODE, because=reason)


def why_no_room(connection: sa.Connection, project: str, limits: Limits) -> str | None:
    if queue.length(connection, project) < limits.max_queued_jobs:
        return None
    return (
        f"The project {project} has {limits.max_queued_jobs:,} queued jobs, which is the limit "
        "(RLYARD_MAX_QUEUED_JOBS). Wait, or cancel some."
    )


def require_room(connection: sa.Connection, project: str, limits: Limits) -> None:
    if reason := why_no_room(connection, project, limits):
        raise RefusalError(RefusalCode.QUEUE_FULL, reason)


def delete_work(store: Store, caller: Caller, action: Action, find: Find) -> None:
    """Delete a job or an evaluation, with an entry in the audit log."""
    unrecorded = []

    def record(connection: sa.Connection, work: Row) -> None:
        if not audit.record_work(connection, caller, action, work):
            unrecorded.append(work)

    delete_job(store, find, record)
    for work in unrecorded:  # The disk was full, and the deletion may have made room.
        with suppress(DatabaseUnavailableError), store.database.write(urgent=True) as connection:
            audit.record_work(connection, caller, action, work)


def _require_no_running_study(connection: sa.Connection, job: Row, action: str) -> None:
    """A study compares its jobs, so each must end once, as the study specified it."""
    if job.study_id and studies.is_running(connection, job.study_id):
        raise RefusalError(
            RefusalCode.WRONG_STATE,
            f"Job {job.id} cannot be {action} until its study, {job.study_id}, has finished or "
            "is cancelled.",
        )


class Jobs:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._database, self._caller = store, store.database, caller

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return present(connection, self._caller.job(connection, job_id, Scope.READ))

    def page(self, query: JobQuery) -> JobPage:
        self._caller.require(Scope.READ)
        if query.project is not None and not self._caller.sees(query.project):
            return JobPage(jobs=[], next_page_token=None, total=0 if query.count else None)
        pairs = (label.partition("=") for label in query.label)
        filters = jobs.Filters(
            states=query.state,
            project=self._caller.project or query.project,
            labels=[(key, value if equals else None) for key, equals, value in pairs],
            name=query.name,
            study_id=query.study,
        )
        with self._database.read() as connection:
            found = jobs.newest_first(
                connection,
                limit=query.page_size + 1,
                before=_PAGER.start(query.page_token),
                **filters,
            )
            shown, token = _PAGER.cut(found, query.page_size)
            total = jobs.count(connection, **filters) if query.count else None
            return JobPage(jobs=present_all(connection, shown), next_page_token=token, total=total)

    def edit(self, job_id: str, edit: JobEdit) -> Job:
        with self._database.write() as connection:
            job = self._caller.job(connection, job_id, Scope.WRITE)
            before = naming_of(job)
            name, labels = edit.applied_to(**before)
            if (after := {"name": name, "labels": labels}) != before:
                job = jobs.rename(connection, job, name, labels)
                changed = [key for key in after if after[key] != before[key]]
                self._record(connection, Action.JOB_EDIT, job, changed=changed)
            return present(connection, job)

    def cancel(self, job_id: str) -> Job:
        """The fence refuses the job's writes from this moment, and its worker then kills it."""
        with self._database.write(urgent=True) as connection:
            job = self._caller.job(connection, job_id, Scope.WRITE)
            if job.state != JobState.CANCELLED:
                job = change_state(connection, job, JobState.CANCELLED, "Cancelled on request.")
                self._record(connection, Action.JOB_CANCEL, job)
            return present(connection, job)

    def pause(self, job_id: str) -> Job:
        """A running job stays `running` until it has saved a checkpoint."""
        with self._database.write() as connection:
            job = self._caller.job(connection, job_id, Scope.WRITE)
            if job.state == JobState.PAUSED or job.pause_requested:
                return present(connection, job)
            if job.state == JobState.RUNNING:
                job = update(connection, job, pause_requested=True)
            else:
                job = change_state(connection, job, JobState.PAUSED, "Paused on request.")
            self._record(connection, Action.JOB_PAUSE, job)
            return present(connection, job)

    def resume(self, job_id: str, total_steps: int | None = None) -> Job:
        with self._database.write() as connection:
            job = self._caller.job(connection, job_id, Scope.WRITE)
            require_code_if_needed(self._caller, job.resolved or job.spec, self._store.settings)
            if JobState(job.state).active:
                advice = (
                    "wait until it has paused" if job.pause_requested else "it needs no resuming"
                )
                raise RefusalError(
                    RefusalCode.WRONG_STATE, f"Job {job.id} is {job.state}; {advice}."
                )
            if total_steps or job.state != JobState.PAUSED:
                _require_no_running_study(connection, job, "extended or run again")
            require_room(connection, job.project, self._store.settings)
            reason = f"Resumed, to {total_steps:,} steps." if total_steps else "Resumed."
            summary = job.summary | {"stop_reason": None}
            changes = {"retries": 0, "error": None, "summary": summary}
            changes |= _extension(job, total_steps)
            job = change_state(connection, job, JobState.QUEUED, reason, **changes)
            self._record(connection, Action.JOB_RESUME, job, total_steps=total_steps)
            resumed = present(connection, priorities.cap(connection, job))
        self._store.broker.wake(job.needs_gpu)
        return resumed

    def delete(self, job_id: str) -> None:
        def find(connection: sa.Connection) -> Row:
            job = self._caller.job(connection, job_id, Scope.WRITE)
            if job.state == JobState.RUNNING:
                raise RefusalError(
                    RefusalCode.WRONG_STATE, f"Job {job.id} is running; cancel it first."
                )
            _require_no_running_study(connection, job, "deleted")
            return job

        delete_work(self._store, self._caller, Action.JOB_DELETE, find)

    def _record(self, connection: sa.Connection, action: Action, job: Row, **details: Any) -> None:
        audit.record_work(connection, self._caller, action, job, **details)


def _extension(job: Row, total_steps: int | None) -> dict[str, Any]:
    has_succeeded = job.state == JobState.SUCCEEDED
    if total_steps is None:
        if has_succeeded:
            detail = f"Job {job.id} has succeeded. Give total_steps above {job.step:,} to go on."
            raise RefusalError(RefusalCode.WRONG_STATE, detail)
        return {}
    if total_steps <= job.step:
        raise invalid_parameter("total_steps", f"must be above the job's step, {job.step:,}")
    resolved = job.resolved and job.resolved | {"total_steps": total_steps}
    if resolved and has_succeeded:  # A stop rule that it has met would end it again at once.
        resolved["stop"] = dict.fromkeys(resolved["stop"])
    return {"total_steps": total_steps, "resolved": resolved}
