import tempfile
from contextlib import contextmanager

from processes import wait_for
from rlyard_store import jobs
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.scheduling import transitions
from rlyard_workers.supervisor import Supervisor
from rows import WORKER, submit, transact


def test_a_broken_worker_rests_and_does_not_burn_through_the_queue(store, monkeypatch, caplog):
    monkeypatch.setattr(tempfile, "tempdir", str(store.settings.home / "absent"))
    queued = [submit(store, resources={"cpus": WORKER.cpus}) for _ in range(3)]
    supervisor = Supervisor(store, WORKER, gpus=[])
    supervisor.start()
    wait_for(lambda: "takes no job" in caplog.text)
    supervisor.fill_slots()
    supervisor.stop()
    now = [transact(store, jobs.get, job.id) for job in queued]
    assert [(job.state, job.attempt) for job in now] == [
        ("queued", 1),
        ("queued", 0),
        ("queued", 0),
    ]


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
    states = [event.state for event in transact(store, transitions.events, job)]
    assert states == ["queued", "running", "queued", "running", "queued"]
