"""Submitting jobs, finding them and steering them."""

import base64
import json
import logging
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.jobs import Job, JobPage, JobState
from rlyard_schemas.queries import JobQuery
from rlyard_schemas.spec.job import JobSpec
from rlyard_store import checkpoints, jobs
from rlyard_store.database import Row
from rlyard_store.objects import StorageError
from rlyard_store.store import Store
from rlyard_store.transitions import change_state, update

log = logging.getLogger(__name__)


def present(job: Row) -> Job:
    is_queued = job.state == JobState.QUEUED
    return jobs.present(job, "Waiting for a worker with a free slot." if is_queued else None)


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    def submit(self, spec: JobSpec, idempotency_key: str | None = None) -> Job:
        """Queue a job. A key that the project has seen before gives the job that it made then."""
        try:
            with self._database.write() as connection:
                job = jobs.create(connection, spec, idempotency_key)
        except sa.exc.IntegrityError:
            if idempotency_key and (earlier := self._replay(spec, idempotency_key)):
                return earlier
            raise
        self._store.broker.wake()
        return present(job)

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return present(jobs.get(connection, job_id))

    def page(self, query: JobQuery) -> JobPage:
        pairs = (label.partition("=") for label in query.label)
        with self._database.read() as connection:
            found = jobs.newest_first(
                connection,
                limit=query.page_size + 1,
                before=_read_token(query.page_token) if query.page_token else None,
                states=query.state,
                project=query.project,
                labels=[(key, value if equals else None) for key, equals, value in pairs],
            )
        shown = found[: query.page_size]
        token = _make_token(shown[-1].serial) if len(found) > len(shown) else None
        return JobPage(jobs=[present(job) for job in shown], next_page_token=token)

    def cancel(self, job_id: str) -> Job:
        """The fence refuses the job's writes from this moment, and its worker then kills it."""
        with self._database.write() as connection:
            job = jobs.get(connection, job_id, lock=True)
            if job.state != JobState.CANCELLED:
                job = change_state(connection, job, JobState.CANCELLED, "Cancelled on request.")
        return present(job)

    def pause(self, job_id: str) -> Job:
        """A running job stays `running` until it has saved a checkpoint."""
        with self._database.write() as connection:
            job = jobs.get(connection, job_id, lock=True)
            if job.state == JobState.RUNNING:
                job = update(connection, job, pause_requested=True)
            elif job.state != JobState.PAUSED:
                job = change_state(connection, job, JobState.PAUSED, "Paused on request.")
        return present(job)

    def resume(self, job_id: str, total_steps: int | None = None) -> Job:
        with self._database.write() as connection:
            job = jobs.get(connection, job_id, lock=True)
            if JobState(job.state).active:
                advice = (
                    "wait until it has paused" if job.pause_requested else "it needs no resuming"
                )
                raise RefusalError(
                    RefusalCode.WRONG_STATE, f"Job {job.id} is {job.state}; {advice}."
                )
            reason = f"Resumed, to {total_steps:,} steps." if total_steps else "Resumed."
            changes = {"retries": 0, "error": None, **_extension(job, total_steps)}
            job = change_state(connection, job, JobState.QUEUED, reason, **changes)
        self._store.broker.wake()
        return present(job)

    def delete(self, job_id: str) -> None:
        with self._database.write() as connection:
            job = jobs.get(connection, job_id, lock=True)
            if job.state == JobState.RUNNING:
                raise RefusalError(
                    RefusalCode.WRONG_STATE, f"Job {job.id} is running; cancel it first."
                )
            jobs.delete(connection, job)
        objects = self._store.objects
        try:
            objects.delete(objects.keys(checkpoints.job_prefix(job.id)))
        except StorageError as error:
            log.warning("Could not delete the files of %s: %s", job.id, error)

    def _replay(self, spec: JobSpec, idempotency_key: str) -> Job | None:
        with self._database.read() as connection:
            earlier = jobs.submitted_with(connection, spec.project, idempotency_key)
        if earlier and _canonical(earlier.spec) != _canonical(spec.as_submitted()):
            raise RefusalError(
                RefusalCode.IDEMPOTENCY_KEY_REUSED,
                f"This idempotency key made job {earlier.id} from another spec. Use a new key.",
            )
        return present(earlier) if earlier else None


def _canonical(spec: dict[str, Any]) -> str:
    return json.dumps(spec, sort_keys=True)  # Unlike ==, this tells 1 from 1.0 and true.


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


def _make_token(serial: int) -> str:
    return base64.urlsafe_b64encode(b"j" + serial.to_bytes(8)).decode()


def _read_token(token: str) -> int:
    try:
        raw = base64.urlsafe_b64decode(token)
    except ValueError:
        raw = b""
    if len(raw) != 9 or not raw.startswith(b"j\0"):
        raise invalid_parameter("page_token", "must be a next_page_token from an earlier page")
    return int.from_bytes(raw[1:])
