"""Deleting the finished work that has outlived its project's `keep_days`."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import sqlalchemy as sa

from rlyard_schemas.records.audit import Action
from rlyard_store import audit, expiry, studies
from rlyard_store.database import Row
from rlyard_store.deletion import delete_job
from rlyard_store.kinds import naming_of
from rlyard_store.store import Store

FIRST_SECONDS = 10.0
PERIOD_SECONDS = 60.0


class _SparedError(Exception):
    """The job is no longer due to be deleted."""


def delete_old_work(store: Store) -> None:
    """Several API processes may do this at once."""
    with store.database.read() as connection:
        if not expiry.is_set_anywhere(connection):
            return
        study_ids = expiry.old_studies(connection)
    for study_id in _paced(study_ids):
        _delete_study(store, study_id)
    with store.database.read() as connection:
        job_ids = expiry.old_jobs(connection)
    for job_id in _paced(job_ids):
        _delete_job(store, job_id)


def _paced(ids: Iterable[str]) -> Iterator[str]:
    """Rest for as long as each took, so that a long backlog shuts no other writer out."""
    for each in ids:
        began = time.monotonic()
        yield each
        time.sleep(time.monotonic() - began)


def _delete_study(store: Store, study_id: str) -> None:
    with store.database.write(urgent=True) as connection:
        if study := expiry.lock_old_study(connection, study_id):
            studies.delete(connection, study)
            _record(connection, "study", study, study.spec.get("name"))


def _delete_job(store: Store, job_id: str) -> None:
    def find(connection: sa.Connection) -> Row:
        if job := expiry.lock_old_job(connection, job_id):
            return job
        raise _SparedError

    def record(connection: sa.Connection, job: Row) -> None:
        _record(connection, job.kind, job, naming_of(job)["name"])

    with suppress(_SparedError):
        delete_job(store, find, record)


def _record(connection: sa.Connection, kind: str, work: Row, name: str | None) -> None:
    action = Action(f"{kind}.delete")
    details = {"reason": "keep_days"} | ({"name": name} if name else {})
    audit.record(connection, audit.SERVICE, action, work.id, work.project, details)
