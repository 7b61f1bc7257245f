"""However the service ends, no process stays behind and no job is lost."""

import json
import os
import signal
import subprocess

from processes import (
    RLYARD,
    Command,
    endless_job,
    environment,
    run_cli,
    serve,
    toy_job,
    wait_for,
    wait_until_training,
)
from rlyard_store import jobs
from rows import submit, transact

NO_HEARTBEAT = {"RLYARD_LEASE_SECONDS": "3600"}  # At each, a worker also looks for work.


def test_ctrl_c_saves_running_jobs_and_the_next_start_resumes_them(home):
    with serve(home) as first:
        client = first.client()
        running = [client.submit(endless_job(name)) for name in ("a2c", "a3c")]
        steps = [wait_until_training(job).step for job in running]
        first.press_ctrl_c()
        assert first.process.wait(30) == 0
        assert first.family() == []
        assert "Traceback" not in first.output

    with serve(home) as second:
        for before, step in zip(running, steps, strict=True):
            job = second.client().job(before.id)
            saved = job.checkpoints()[0].step
            wait_until_training(job, past=saved)
            assert job.metrics().resumed_from_step == saved >= step
            assert (job.attempt, job.retries) == (2, 0)


def test_killing_the_service_takes_its_jobs_processes_along(home, tmp_path):
    env = {"trouble": "hang", "at": 100, "once": str(tmp_path / "happened")}
    (scratch := tmp_path / "scratch").mkdir()
    with serve(home, RLYARD_LEASE_SECONDS="4", TMPDIR=str(scratch)) as first:
        job = first.client().submit(toy_job(env=env, checkpoints={"every_steps": 80}))
        wait_for(lambda: job.checkpoints() and any(line.text == "hanging" for line in job.logs()))
        assert list(scratch.glob("rlyard-*"))
        first.process.kill()
        wait_for(lambda: not first.family())
        assert not list(scratch.glob("rlyard-*"))

    with serve(home) as second:
        job = second.client().job(job.id).wait()
        assert (job.state, job.attempt, job.retries) == ("succeeded", 2, 1)
        assert job.metrics().resumed_from_step == 80


def test_ctrl_c_cancels_the_job_of_run(home, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(endless_job("a3c")))
    with Command(home, "run", "job.json") as run:
        wait_for(lambda: any(len(job.children()) >= 2 for job in run.job_processes()))
        run.press_ctrl_c()
        assert run.process.wait(30) == 130
        assert run.family() == []
        assert "Traceback" not in run.output
    [job] = json.loads(run_cli(home, "list", "--json").stdout)["jobs"]
    assert job["state"] == "cancelled"


def test_a_job_whose_wake_up_was_lost_still_runs(store, home, variables):
    with serve(home, **variables, **NO_HEARTBEAT) as service:
        client = service.client()
        service.wait_for_output("Serving")
        silent = submit(store, **toy_job())
        assert client.job(silent.id).wait().state == "succeeded"


def test_celery_wakes_an_idle_worker_and_repeats_do_no_harm(store, home, variables):
    with Command(home, "worker", **variables, **NO_HEARTBEAT) as worker:
        worker.wait_for_output("Working")
        job = submit(store, **toy_job())
        for _ in range(3):
            store.broker.wake()
        worker.wait_for_output(f"{job.id} is succeeded")
    assert transact(store, jobs.get, job.id).attempt == 1


def test_run_cancels_its_job_when_its_terminal_goes(home):
    with serve(home) as service:
        client = service.client()
        ours, theirs = os.openpty()
        command = [*RLYARD, "run", "-a", "a2c", "-e", "CartPole-v1", "--set", "total_steps=1e9"]
        run = subprocess.Popen(command, env=environment(home), stdout=theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        while b"starting" not in shown:
            shown += os.read(ours, 4096)
        os.close(ours)
        run.send_signal(signal.SIGTERM)
        run.wait(30)
        assert [job.state for job in client.jobs()] == ["cancelled"]
