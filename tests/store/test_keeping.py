"""RLYARD_KEEP_DELETED_DAYS, and the hold of a running backup."""

import io
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from backing_up import Site, named_keys, stored_keys
from processes import wait_for
from records import save_checkpoint
from rlyard_api.background.sweeper import sweep
from rlyard_api.service.registry.drafts import delete_files
from rlyard_store import jobs, keeping
from rlyard_store.database import DatabaseFullError, DatabaseUnavailableError
from rlyard_store.deletion import delete_job
from rlyard_store.keeping import Hold
from rlyard_store.tables.backups import deleted_files, file_holds
from rlyard_workers.archive import discard
from rows import submit, transact

on_sqlite = pytest.mark.parametrize("variables", [{}], ids=["embedded"])


@pytest.fixture
def limits():
    return {"keep_deleted_days": 7}


def job_with_a_file(store):
    save_checkpoint(store, job := submit(store), 1)
    return job


def delete(store, job):
    delete_job(store, lambda connection: jobs.get(connection, job.id, lock=True))


def stored_after(store, days):
    """Every file counts as written long ago."""
    earlier = deleted_files.c.found_at - days * 86_400
    transact(store, sa.Connection.execute, deleted_files.update().values(found_at=earlier))
    sweep(store, grace_seconds=-5)
    return stored_keys(store)


def test_a_file_stays_for_the_days_after_its_row_has_gone_however_it_goes(store):
    job = job_with_a_file(store)
    stored_after(store, 0)
    assert len(stored_after(store, 30)) == 1

    others = ["jobs/job_a/pruned", "policies/version_a/policy", "bundles/bundle_a/replaced.zip"]
    for key in others:
        store.objects.put(key, io.BytesIO(b"x"), 1)
    delete(store, job)
    discard(store.objects, others[:1])
    delete_files(store, "version_a")
    assert [len(stored_after(store, days)) for days in (0, 6.9, 0.2)] == [4, 4, 0]
    assert transact(store, keeping.days_since_found) == {}


@on_sqlite
def test_a_database_that_is_put_back_finds_its_files_and_keeps_those_it_does_not_know(store, home):
    job = job_with_a_file(store)
    with (
        closing(sqlite3.connect(home / "rlyard.db")) as live,
        closing(sqlite3.connect(":memory:")) as saved,
    ):
        live.backup(saved)
        delete(store, job)
        job_with_a_file(store)
        assert [len(stored_after(store, days)) for days in (0, 6)] == [2, 2]
        saved.backup(live)
    assert [len(stored_after(store, days)) for days in (0, 6.9, 0.2)] == [2, 2, 1]
    assert stored_keys(store) == named_keys(store)


def test_a_process_without_the_variable_keeps_files_until_one_is_given_zero(store, home, variables):
    with Site(home, **variables).store() as forgetful:
        delete(forgetful, job_with_a_file(forgetful))
        assert len(stored_after(forgetful, 0)) == 1
        with Site(home, **variables, RLYARD_KEEP_DELETED_DAYS="0").store():
            pass
        assert len(stored_after(store, 0)) == 1
        assert stored_after(forgetful, 0) == set()


@on_sqlite
def test_files_that_leave_no_room_to_delete_rows_go_unless_a_backup_is_running(store, monkeypatch):
    job, delete_row = job_with_a_file(store), jobs.delete

    def delete_if_there_is_room(*arguments):
        if stored_keys(store):
            raise DatabaseFullError
        delete_row(*arguments)

    monkeypatch.setattr(jobs, "delete", delete_if_there_is_room)
    with Hold(store.database), pytest.raises(DatabaseFullError):
        delete(store, job)
    delete(store, job)
    assert named_keys(store) == set()


@on_sqlite
@pytest.mark.parametrize("limits", [{}])
def test_files_stay_if_the_database_cannot_say_whether_a_backup_needs_them(store, monkeypatch):
    def fail():
        raise DatabaseUnavailableError

    job_with_a_file(store)
    monkeypatch.setattr(store.database, "read", fail)
    store.objects.delete_all("jobs")
    assert len(stored_keys(store)) == 1


def test_a_hold_is_renewed_while_it_lasts(store, monkeypatch):
    def expiry():
        return transact(store, sa.Connection.scalar, sa.select(file_holds.c.expires_at))

    monkeypatch.setattr(keeping, "_RENEWALS_PER_HOLD", keeping.HOLD_SECONDS * 20)
    with Hold(store.database):
        first = expiry()
        wait_for(lambda: expiry() > first)
    assert expiry() is None
