"""A fault of the job fails it at once. A fault of the machine resumes it."""

import pytest

import rlyard
from processes import toy_job, wait_for

CRASH = {"trouble": "segfault", "at": 20}  # Past the trial that a job begins with.
UNBOUNDED = {"id": "toy_envs:Spaced-v0", "kwargs": {"kind": "unbounded_actions"}}


@pytest.mark.parametrize(
    ("spec", "code", "words", "traced"),
    [
        ({"algorithm": "a2c", "env": "CartPol-v1"}, "unknown_env", "mean CartPole-v1?", None),
        ({"algorithm": "sac", "env": UNBOUNDED}, "unsupported_space", "a2c", None),
        (toy_job(env={"trouble": "raise"}), "env_error", "the pump is dry", "toy_envs.py"),
        (toy_job(env=CRASH), "crashed", "SIGSEGV", "toy_envs.py"),
        (toy_job("a3c", env=CRASH), "crashed", "SIGSEGV", "toy_envs.py"),
        (toy_job(env={"trouble": "exit"}), "crashed", "exited with status 3", None),
    ],
    ids=["unknown env", "misfit", "exception", "crash", "crash of an actor", "exit"],
)
def test_a_fault_of_the_job_is_explained_and_not_retried(client, spec, code, words, traced):
    with pytest.raises(rlyard.JobFailedError) as caught:
        client.submit(spec).wait()
    job = caught.value.job
    assert (job.error.code, job.attempt, job.retries) == (code, 1, 0)
    assert words in job.error.message
    assert traced in job.error.traceback if traced else job.error.traceback is None


@pytest.mark.parametrize(("trouble", "reason"), [("sigkill", "SIGKILL"), ("hang", "no progress")])
def test_a_fault_of_the_machine_resumes_from_the_checkpoint(
    client, service, tmp_path, trouble, reason
):
    env = {"trouble": trouble, "at": 300, "once": str(tmp_path / "happened")}
    spec = toy_job(env=env, total_steps=400, checkpoints={"every_steps": 200}, stall_seconds=4)
    job = client.submit(spec).wait()

    assert (job.state, job.attempt, job.retries) == ("succeeded", 2, 1)
    assert reason in job.events()[2].reason
    metrics = job.metrics("loss/value")
    assert metrics.resumed_from_step == 200
    assert metrics.series["loss/value"].steps == list(range(40, 401, 40))
    wait_for(lambda: not service.busy_processes())


def test_a_job_that_is_always_killed_runs_out_of_retries(client):
    job = client.submit(toy_job(env={"trouble": "sigkill"}, max_retries=1)).wait(check=False)
    assert (job.state, job.error.code, job.attempt) == ("failed", "killed", 2)
    assert "No retries are left" in job.error.message


def test_cancel_ends_a_job_that_is_stuck_in_native_code(client, service):
    job = client.submit(toy_job(env={"trouble": "hang"}))
    wait_for(lambda: any(line.text == "hanging" for line in job.logs()))
    job.cancel()
    assert wait_for(lambda: not service.busy_processes(), seconds=2)
