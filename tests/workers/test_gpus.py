"""A GPU that torch cannot use is the worker's fault, and fails no job that another could run."""

import pytest

from processes import probe_job, toy_job, wait_for
from rlyard_store import jobs
from rlyard_store.scheduling import roster, usage
from rlyard_workers import gpu_trial, supervisor
from rlyard_workers.attempts.training import TrainingAttempt
from rows import submit
from supervising import log_of, read, reasons_of, supervising, wait_for_row

pytestmark = pytest.mark.slow

ON_GPU = toy_job(resources={"device": "cuda"})


@pytest.fixture
def broken(monkeypatch):
    """The GPUs that fail their trial. Any other passes it, and fails in a job."""
    names = set()

    def trial(launcher, gpus, stopping):
        return dict.fromkeys(names & set(gpus), "it is broken.")

    monkeypatch.setattr(supervisor, "unusable_gpus", trial)
    monkeypatch.setattr(supervisor, "_WATCH_SECONDS", 0.02)
    return names


def offered(store):
    return [worker.gpus for worker in read(store, roster.alive)]


def test_a_gpu_that_fails_its_trial_is_offered_to_no_job(store, caplog):
    waiting = [submit(store, **ON_GPU) for _ in range(3)]
    on_auto = submit(store, **probe_job())
    with supervising(store, gpus=["made-up"]):
        assert wait_for_row(store, on_auto).state == "succeeded"
        assert offered(store) == [0]
    assert '"gpu": ""' in log_of(store, on_auto)
    rows = [read(store, jobs.get, job.id) for job in waiting]
    assert [(row.state, row.attempt) for row in rows] == [("queued", 0)] * 3
    assert "GPU made-up is offered to no job until it works: torch finds no GPU" in caplog.text


def test_a_trial_that_hangs_counts_as_failed(store, monkeypatch, caplog):
    monkeypatch.setattr(gpu_trial, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr("rlyard_workers.errand.ProcessTree.send", lambda *_: None)
    with supervising(store, gpus=["made-up"]):
        assert offered(store) == [0]
    assert "The trial took too long" in caplog.text


def test_a_gpu_that_breaks_later_costs_one_retry_and_is_withdrawn(store, broken):
    first, second = submit(store, **ON_GPU), submit(store, **ON_GPU)
    with supervising(store, gpus=["a"]) as worker:
        wait_for(lambda: offered(store) == [0])
        on_cpu = submit(store, **toy_job())
        worker.fill_slots()
        assert read(store, jobs.get, on_cpu.id).attempt == 1  # The worker takes no rest.
    rows = [read(store, jobs.get, job.id) for job in (first, second)]
    assert [(row.state, row.retries) for row in rows] == [("queued", 1), ("queued", 0)]
    assert "torch finds no GPU" in reasons_of(store, first)[-1]


def test_a_gpu_is_offered_again_once_it_works(store, broken, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "_GPU_TRIAL_PERIOD_SECONDS", 0.02)
    broken |= {"b", "c"}
    with supervising(store, gpus=["a", "b", "c"]):
        assert offered(store) == [1]
        broken.remove("b")
        wait_for(lambda: offered(store) == [2])
    assert caplog.text.count("GPU c is offered to no job") == 1


def test_a_job_with_a_worker_of_its_own_fails_at_once_with_torchs_reason(store):
    job = submit(store, **ON_GPU)
    with supervising(store, gpus=["made-up"], only_job=job.id):
        job = wait_for_row(store, job)
    assert (job.error["code"], job.attempt) == ("no_device", 1)


def test_a_gpu_is_reserved_by_auto_handed_back_and_shown_only_to_its_job(store, broken):
    on_auto = submit(store, **probe_job(10**9))
    on_gpu = submit(store, **toy_job(resources={"device": "cuda", "gpu_share": 0.5}))
    on_cpu = submit(store, **probe_job(resources={"device": "cpu"}))
    with supervising(store, gpus=["made-up"]):
        wait_for_row(store, on_gpu, lambda row: row.attempt)
        running = read(store, jobs.get, on_auto.id)
        assert (running.state, running.device) == ("running", "cpu")
        wait_for(lambda: '"gpu": "made-up"' in log_of(store, on_auto))
        wait_for(lambda: '"gpu": ""' in log_of(store, on_cpu))


@pytest.mark.parametrize("variables", [{}])
@pytest.mark.parametrize(("device", "share"), [("cpu", 0), ("cuda", 0.5)])
def test_auto_is_charged_for_a_gpu_only_if_it_trains_on_it(
    store, broken, monkeypatch, device, share
):
    on_started = TrainingAttempt._on_started

    def as_if_on_the_device(attempt, message):
        on_started(attempt, message.model_copy(update={"device": device}))

    monkeypatch.setattr(TrainingAttempt, "_on_started", as_if_on_the_device)
    job = submit(store, **toy_job(total_steps=40, resources={"gpu_share": 0.5}))
    with supervising(store, gpus=["made-up"]):
        assert wait_for_row(store, job).state == "succeeded"
    hours = read(store, usage.hours)["default"]
    assert hours.cpu > 0
    assert hours.gpu == pytest.approx(share * hours.cpu)
