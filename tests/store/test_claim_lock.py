"""Claims take turns on PostgreSQL, and keep each other waiting as little as they can."""

from contextlib import suppress
from unittest.mock import Mock

import pytest

from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.scheduling import leases, shares
from rlyard_store.scheduling.roster import Room
from rows import WORKER, claim, set_project, submit


@pytest.fixture
def variables(postgres):
    return {"RLYARD_DATABASE_URL": postgres.new_database()}


def claim_after_another(store, monkeypatch):
    """Both jobs, when another worker claims between this one's search and its taking the lock."""
    lock, first = shares.lock, []

    def overtaken(connection):
        monkeypatch.setattr(shares, "lock", lock)
        first.append(claim(store, id="worker_2"))
        lock(connection)

    monkeypatch.setattr(shares, "lock", overtaken)
    second = claim(store)
    return [job and job.id for job in (*first, second)]


@pytest.mark.parametrize("priorities", [(0, 0), (5, 0)])
def test_an_overtaken_claim_takes_the_projects_next_job(store, monkeypatch, priorities):
    queued = [submit(store, priority=priority).id for priority in priorities]
    assert claim_after_another(store, monkeypatch) == queued


def test_an_overtaken_claim_keeps_to_priorities(store, monkeypatch):
    first, _ = (submit(store, project="a", priority=priority) for priority in (5, 0))
    second = submit(store, project="b", priority=3)
    assert claim_after_another(store, monkeypatch) == [first.id, second.id]


def test_an_overtaken_claim_keeps_to_the_limit(store, monkeypatch):
    set_project(store, "default", max_running_jobs=1)
    first, _ = submit(store), submit(store)
    assert claim_after_another(store, monkeypatch) == [first.id, None]


def test_a_worker_that_can_run_nothing_takes_no_lock(store, monkeypatch):
    submit(store, resources={"device": "cuda"})
    monkeypatch.setattr(shares, "lock", lock := Mock())
    assert claim(store) is None
    lock.assert_not_called()


@pytest.mark.slow
def test_a_worker_that_freezes_in_a_claim_soon_loses_the_lock_and_the_job(store):
    job = submit(store)
    with suppress(DatabaseUnavailableError), store.database.write() as frozen:
        leases.claim(frozen, WORKER, Room(1, 0), 60)
        limit = frozen.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar()
        taken = claim(store, id="worker_2")
    assert (limit, taken.id, taken.attempt, taken.worker) == ("3s", job.id, 1, "worker_2")
