"""How an attempt ends. A fault of the job fails it at once, and one of the machine resumes it."""

import json
import tempfile
from pathlib import Path

import pytest

from processes import probe_job, toy_job
from rlyard_schemas.records.queries import MetricQuery
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs
from rlyard_store.results import checkpoints, metrics
from rlyard_workers import monitor
from rows import submit, transact
from supervising import log_of, read, reasons_of, supervising, wait_for_row

CRASH = {"trouble": "segfault", "at": 20}  # Past the trial that a job begins with.
UNBOUNDED = {"id": "toy_envs:Spaced-v0", "kwargs": {"kind": "unbounded_actions"}}


def run(store, spec):
    job = submit(store, **spec)
    with supervising(store):
        return wait_for_row(store, job)


def saved_steps(store, job):
    return [each.step for each in read(store, checkpoints.newest_first, job)]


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
def test_a_fault_of_the_job_is_explained_and_not_retried(store, spec, code, words, traced):
    job = run(store, spec)
    assert (job.state, job.error["code"], job.attempt, job.retries) == ("failed", code, 1, 0)
    assert words in job.error["message"]
    assert traced in job.error["traceback"] if traced else job.error["traceback"] is None


def test_a_job_that_is_always_killed_runs_out_of_retries(store):
    job = run(store, toy_job(env={"trouble": "sigkill"}, max_retries=1))
    assert (job.state, job.error["code"], job.attempt) == ("failed", "killed", 2)
    assert "No retries are left" in job.error["message"]


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("sigkill", "SIGKILL"), pytest.param("hang", "no progress", marks=pytest.mark.slow)],
)
def test_a_fault_of_the_machine_resumes_from_the_checkpoint(store, tmp_path, trouble, reason):
    env = {"trouble": trouble, "at": 300, "once": str(tmp_path / "happened")}
    spec = toy_job(env=env, total_steps=400, checkpoints={"every_steps": 200}, stall_seconds=2)
    job = run(store, spec)
    assert (job.state, job.attempt, job.retries, job.resumed_from_step) == ("succeeded", 2, 1, 200)
    assert reason in reasons_of(store, job)[2]
    curves = read(store, metrics.read, job, MetricQuery())
    assert curves["loss/value"].steps == list(range(40, 401, 40))


def test_a_crash_names_the_signal_and_the_step_and_keeps_the_log_and_the_checkpoint(store):
    job = run(store, probe_job(1000, crash_at=130, checkpoints={"every_steps": 80}))
    message = (
        "The job process crashed with SIGABRT. The last step reported was 120. "
        "If the environment is at fault, env.max_restarts lets a job survive this."
    )
    assert (job.error["message"], job.step, saved_steps(store, job)) == (message, 120, [80])
    assert "probe_envs.py" in job.error["traceback"]
    assert "last words from C" in log_of(store, job)


def test_a_failed_job_is_at_the_step_that_its_error_names(store):
    job = run(store, toy_job(env={"trouble": "raise", "at": 77}, metrics={"every_steps": 1000}))
    assert job.step > 64
    assert job.error["message"].endswith(f"The job was at step {job.step}.")


@pytest.mark.parametrize(
    ("stop", "name", "reason"),
    [
        ({}, "total_steps", "Trained for 80 steps."),
        ({"eval_return": 10}, "eval_return", "Evaluation reached 10 at step 40."),
        ({"seconds": 1e-9}, "seconds", "The time allowed by stop.seconds ran out at step {step}."),
    ],
)
def test_the_summary_and_the_last_event_say_what_ended_a_job(store, stop, name, reason):
    job = run(store, toy_job(total_steps=80, stop=stop, evaluation={"every_steps": 40}))
    assert job.summary["stop_reason"] == name
    assert reasons_of(store, job)[-1] == reason.format(step=job.step)


@pytest.mark.slow
def test_only_a_studys_job_finishes_its_evaluation_however_late(store):
    """The evaluation's ten steps outlast the 5 s that it gets past `stop.seconds`."""
    algorithm = {"name": "a2c", "rollout_steps": 1}
    spec = toy_job(algorithm, env={"delay": 0.6}, stop={"seconds": 1e-9})
    alone = submit(store, **spec)
    in_study = transact(store, jobs.create, check_spec(spec), "job_2", study_id="study_1")
    with supervising(store):
        scores = [wait_for_row(store, job).summary["last_eval_return"] for job in (alone, in_study)]
    assert scores == [None, 10]


def badly_closing(closing, **trouble):
    spec = toy_job(total_steps=80, env={"closing": closing, **trouble})
    return spec | {"env": spec["env"] | {"id": "probe_envs:BadCloser-v0"}}


@pytest.mark.parametrize(
    ("closing", "words"),
    [("segfault", "crashed with SIGSEGV"), ("exit", "exited with status 3"), ("hang", "hung")],
)
def test_trouble_in_close_is_only_logged(store, monkeypatch, closing, words):
    if closing == "hang":
        monkeypatch.setattr(monitor, "_CLOSE_SECONDS", 0.1)
    job = run(store, badly_closing(closing))
    assert (job.state, job.attempt, saved_steps(store, job)) == ("succeeded", 1, [80])
    assert f"The job process {words}" in log_of(store, job)


def test_a_crash_in_close_does_not_hide_why_a_job_failed(store):
    job = run(store, badly_closing("segfault", trouble="raise", at=50))
    assert "the pump is dry" in job.error["message"]
    assert "crashed with SIGSEGV" in log_of(store, job)


def test_a_job_that_dies_leaves_no_temporary_file_however_deep_they_lie(
    store, tmp_path, monkeypatch
):
    (temporary := tmp_path / ("too long for the path of a socket" * 4)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    job = run(store, probe_job(crash_at=30) | {"algorithm": {"name": "a3c", "actors": 1}})
    assert job.error["message"].startswith("Actor 0 crashed")
    found = json.loads(log_of(store, job).partition("probe ")[2].splitlines()[0])
    assert Path(found["temporary"]).is_relative_to(temporary)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("limits", [{"max_log_bytes": 120}])
def test_the_limit_on_a_logs_size_is_for_all_attempts_together(store):
    job = run(store, toy_job(env={"trouble": "sigkill", "at": 20}, max_retries=1))
    log = log_of(store, job)
    assert (job.attempt, log.count("The log is cut at 120 bytes")) == (2, 1)
    assert log.index("Training a2c") < log.index("SIGKILL") < log.index("is cut")
