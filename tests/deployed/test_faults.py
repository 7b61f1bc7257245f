"""Separate processes on PostgreSQL, Redis and S3, with one thing after another going wrong."""

import signal
import subprocess
import time

import httpx
import pytest

import rlyard
from cluster import Cluster, assert_equals_an_unbroken_run
from processes import endless_job, findings_of, probe_job, toy_job, wait_for, wait_until_training

CARTPOLE = {
    "algorithm": "a2c",
    "env": {"id": "CartPole-v1", "wrappers": ["probe_envs:braked"]},
    "seed": 0,
    "total_steps": 16_000,
    "evaluation": {"episodes": 2, "every_steps": 4000},
    "checkpoints": {"every_steps": 2000},
    "max_retries": 9,
}
HOPPER = {
    "algorithm": {"name": "sac", "learning_starts": 3000, "batch_size": 32, "buffer_size": 6000},
    "env": {"id": "Hopper-v5", "num_envs": 4, "wrappers": ["probe_envs:braked"]},
    "network": {"hidden": [32]},
    "total_steps": 10_000,
    "evaluation": {"episodes": 1, "every_steps": 5000},
    "checkpoints": {"every_seconds": 0.5},
}


@pytest.fixture
def brake(tmp_path):
    (file := tmp_path / "brake").touch()
    return file


@pytest.fixture
def cluster(home, deployed, brake):
    with Cluster(home, deployed | {"TEST_BRAKE": str(brake)}) as started:
        yield started


def wait_for_checkpoint(job, past=0):
    """Returns the step of a checkpoint that the current attempt has saved."""

    def saved():
        assert job.refresh().state.active, job.error
        steps = [c.step for c in job.checkpoints() if c.attempt == job.attempt and c.step > past]
        return job.state == "running" and max(steps, default=0)

    return wait_for(saved)


@pytest.mark.parametrize("spec", [CARTPOLE, HOPPER], ids=["a2c", "sac"])
def test_killing_the_job_the_worker_and_the_api_changes_nothing(cluster, brake, tmp_path, spec):
    api, worker = cluster.api(), cluster.worker()
    job = api.client().submit(spec)

    step = wait_for_checkpoint(job, past=4500)
    worker.job_processes()[0].kill()
    wait_for(lambda: job.refresh().attempt == 2)
    wait_for_checkpoint(job, past=step)
    worker.process.kill()
    api.process.kill()
    wait_for(lambda: not worker.family())
    brake.unlink()
    cluster.api()
    cluster.worker()

    assert (job.wait().attempt, job.retries, job.resumed_exactly) == (3, 2, True)
    assert_equals_an_unbroken_run(job, tmp_path)


def test_sigterm_hands_the_job_to_another_worker_for_free(cluster, brake, tmp_path):
    client, other_replica = cluster.client(), cluster.api(port=0).client()
    first = cluster.worker()
    job = wait_until_training(client.submit(CARTPOLE, checkpoints={}, max_retries=0))
    assert [worker.job_ids for worker in other_replica.workers()] == [[job.id]]

    first.process.terminate()
    assert (first.process.wait(30), first.family()) == (0, [])
    assert (job.refresh().state, job.checkpoints()[-1].step) == ("queued", job.step)
    assert job.waiting_reason.startswith("No worker is running")
    assert client.workers() == []

    brake.unlink()
    cluster.worker()
    job = other_replica.job(job.id).wait()
    assert (job.attempt, job.retries, job.resumed_exactly) == (2, 0, True)
    assert_equals_an_unbroken_run(job, tmp_path)


def test_a_worker_that_thaws_after_its_lease_can_write_nothing(cluster, brake, tmp_path):
    client, frozen = cluster.client(), cluster.worker()
    job = client.submit(CARTPOLE)
    wait_for_checkpoint(job)
    frozen.process.send_signal(signal.SIGSTOP)
    cluster.worker()
    wait_for(lambda: job.refresh().attempt == 2)

    frozen.process.send_signal(signal.SIGCONT)
    frozen.wait_for_output("no longer ours")

    assert not frozen.job_processes()
    brake.unlink()
    assert job.wait().attempt == 2
    assert_equals_an_unbroken_run(job, tmp_path)


def test_celery_alone_wakes_a_worker_before_and_after_redis_is_wiped(home, deployed, redis):
    with Cluster(home, deployed, lease_seconds=3600) as cluster:  # So that no heartbeat helps.
        client = cluster.client()
        cluster.worker()
        assert client.submit(toy_job()).wait().attempt == 1
        redis.kill()
        try:
            job = client.submit(toy_job())
        finally:
            redis.start()
        assert job.wait().attempt == 1


def test_jobs_run_with_no_broker_at_all(cluster, redis):
    redis.kill()
    try:
        cluster.worker()
        assert cluster.client().submit(toy_job()).wait().state == "succeeded"
    finally:
        redis.start()


def test_postgresql_going_away_for_longer_than_a_lease_costs_no_retry(
    cluster, brake, postgres, tmp_path
):
    client = cluster.client()
    cluster.worker()
    job = client.submit(CARTPOLE, max_retries=0)
    wait_for_checkpoint(job)

    postgres.kill()
    brake.unlink()
    try:
        back_at = time.monotonic() + 7
        while time.monotonic() < back_at:
            with pytest.raises(rlyard.ApiError, match="database is unavailable") as caught:
                job.refresh()
            assert caught.value.status == 503
            assert httpx.get(f"{client.url}/healthz", trust_env=False).status_code == 200
    finally:
        postgres.start()

    assert job.wait().attempt == 1
    assert_equals_an_unbroken_run(job, tmp_path)


def test_a_frozen_database_gives_503_and_no_hang(cluster, postgres):
    client = cluster.client()
    assert list(client.jobs()) == []
    postgres.signal(signal.SIGSTOP)
    try:
        with pytest.raises(rlyard.ApiError) as caught:
            list(client.jobs())
    finally:
        postgres.signal(signal.SIGCONT)
    assert caught.value.status == 503
    assert list(client.jobs()) == []


def wait_for_log(job, words):
    wait_for(lambda: any(words in line.text for line in job.logs()))


def test_training_outlasts_storage_that_is_down(cluster, brake, relay, tmp_path):
    cluster.variables["AWS_ENDPOINT_URL"] = relay.url
    client = cluster.client()
    cluster.worker()
    job = client.submit(CARTPOLE, max_retries=0)
    wait_for_checkpoint(job)

    relay.cut()
    brake.unlink()
    with pytest.raises(rlyard.ApiError, match="storage is unavailable"):
        job.download_policy(tmp_path)
    wait_for_log(job, "Could not store the checkpoint of step 16,000")
    assert job.refresh().state == "running"
    relay.mend()

    assert job.wait().attempt == 1
    assert_equals_an_unbroken_run(job, tmp_path)


def test_sigterm_costs_no_retry_even_if_nothing_can_be_saved(cluster, relay):
    client, worker = cluster.client(), cluster.worker(AWS_ENDPOINT_URL=relay.url)
    job = wait_until_training(client.submit(endless_job(max_retries=0)))
    relay.cut()
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    assert (job.refresh().state, job.retries, job.step) == ("queued", 0, 0)
    assert "could not be saved" in job.events()[-1].reason


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("mounting a small file system takes root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_training_outlasts_storage_that_is_full(home, small_disk, tmp_path):
    (small_disk / "ballast").write_bytes(bytes(2**21 - 40_000))
    with Cluster(home, {"RLYARD_STORAGE_URL": str(small_disk)}) as cluster:
        client = cluster.client()
        cluster.worker()
        job = client.submit(CARTPOLE, max_retries=0)
        wait_for_log(job, "Could not store the checkpoint of step 16,000")
        assert (job.refresh().state, job.checkpoints()) == ("running", [])
        (small_disk / "ballast").unlink()
        assert_equals_an_unbroken_run(job.wait(), tmp_path)
        assert len(list(small_disk.glob("*/jobs/*/*/*"))) == 2 * len(job.checkpoints())


def test_a_gpu_is_reserved_by_auto_handed_back_and_shown_only_to_its_job(cluster):
    client = cluster.client()
    spec = toy_job(resources={"device": "cuda", "gpu_share": 0.5})
    on_auto, on_gpu = client.submit(probe_job(10**9)), client.submit(spec)
    cluster.worker("--slots", 2, CUDA_VISIBLE_DEVICES="made-up")

    assert on_gpu.wait(check=False).error.code == "no_device"
    assert (on_auto.refresh().state, on_auto.device) == ("running", "cpu")
    on_cpu = client.submit(probe_job(resources={"device": "cpu"}))
    assert [findings_of(job)["gpu"] for job in (on_auto, on_cpu)] == ["made-up", ""]
    assert client.workers()[0].gpus == 1
