"""A worker that meets trouble of its own, or of the database or the storage, loses no job."""

import tempfile
from contextlib import contextmanager
from unittest.mock import Mock

import pytest

from processes import endless_job, toy_job, wait_for
from rlyard_store import jobs
from rlyard_store.database import DatabaseFullError, DatabaseUnavailableError
from rlyard_store.objects import StorageError
from rlyard_store.results import checkpoints
from rlyard_store.scheduling import roster, transitions
from rlyard_workers import recorder, uploader
from rlyard_workers.supervisor import Supervisor
from rows import WORKER, submit
from supervising import read, reasons_of, supervising, wait_for_row


def test_a_broken_worker_rests_and_does_not_burn_through_the_queue(store, monkeypatch, caplog):
    queued = [submit(store, resources={"cpus": WORKER.cpus}) for _ in range(3)]
    monkeypatch.setattr(tempfile, "tempdir", str(store.settings.home / "absent"))
    with supervising(store) as supervisor:
        wait_for(lambda: "takes no job" in caplog.text)
        supervisor.fill_slots()
        wait_for(lambda: read(store, roster.alive)[0].resting)
    now = [read(store, jobs.get, job.id) for job in queued]
    assert [(job.state, job.attempt) for job in now] == [
        ("queued", 1),
        ("queued", 0),
        ("queued", 0),
    ]


@pytest.mark.slow
def test_a_full_disk_costs_no_retry_and_is_not_held_against_the_worker(store, monkeypatch, caplog):
    job = submit(store, **toy_job(max_retries=0))
    with monkeypatch.context() as patch:

        def fill_the_disk():
            patch.setattr(store.database, "check_room", Mock(side_effect=DatabaseFullError))
            raise OSError("no space")

        patch.setattr("rlyard_workers.attempts.attempt.scratch_folder", fill_the_disk)
        with supervising(store) as supervisor:
            wait_for_row(store, job, lambda row: (row.state, row.attempt) == ("queued", 1))
            patch.undo()
            supervisor.fill_slots()
            assert wait_for_row(store, job).state == "succeeded"
    assert "takes no job" not in caplog.text


def test_a_claim_whose_answer_was_lost_costs_no_retry(store, monkeypatch):
    job, write = submit(store, max_retries=0), store.database.write

    @contextmanager
    def losing_the_answer():
        monkeypatch.setattr(store.database, "write", write)
        with write() as connection:
            yield connection
        raise DatabaseUnavailableError

    supervisor = Supervisor(store, WORKER, gpus=[])
    monkeypatch.setattr(store.database, "write", losing_the_answer)
    supervisor.fill_slots()
    supervisor.start()
    supervisor.stop()
    states = [event.state for event in read(store, transitions.events, job)]
    assert states == ["queued", "running", "queued", "running", "queued"]


def test_a_job_trains_to_its_end_while_the_storage_never_answers(store, silence):
    job = submit(store, **toy_job(total_steps=400, checkpoints={"every_steps": 40}))
    with supervising(store):
        trained = wait_for_row(store, job, lambda row: row.summary.get("stop_reason"))
        assert (trained.state, trained.step, silence.requests) == ("running", 400, 1)
        silence.end()
        assert wait_for_row(store, job).state == "succeeded"
    assert [each.step for each in read(store, checkpoints.newest_first, job)] == [400, 360, 320]


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["down", "silent"])
def test_stopping_costs_no_retry_even_if_nothing_can_be_saved(store, silence, monkeypatch, storage):
    monkeypatch.setattr(uploader, "_SECONDS_IN_A_HURRY", 0)
    monkeypatch.setattr(recorder, "_OUTAGE_SECONDS_IN_A_HURRY", 0)
    if storage == "down":
        silence.end(StorageError("down"))
    job = submit(store, **endless_job(max_retries=0))
    with supervising(store):
        wait_for_row(store, job, lambda row: row.step)
    job = read(store, jobs.get, job.id)
    assert (job.state, job.retries, job.step) == ("queued", 0, 0)
    assert "could not be saved" in reasons_of(store, job)[-1]
