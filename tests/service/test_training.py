"""Jobs through `rlyard serve`: HTTP, the database, Celery, a job process and back."""

import time

import numpy as np
import pytest

import rlyard
from processes import endless_job, toy_job, wait_for, wait_until_training
from training import Run


def play(policy, seed):
    env = policy.make_env()
    observation, _ = env.reset(seed=seed)
    total, over = 0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy.predict(observation)[0])
        total, over = total + reward, terminated or truncated
    return total


@pytest.mark.parametrize(
    ("algorithm", "env", "goal", "poor"),
    [
        ("a2c", "CartPole-v1", 475, 300),
        ("a3c", "CartPole-v1", 475, 100),
        ("ppo", "CartPole-v1", 475, 300),
        ("sac", "Pendulum-v1", -250, -500),
    ],
)
def test_default_settings_learn(client, tmp_path, algorithm, env, goal, poor):
    job = client.submit(algorithm=algorithm, env=env, seed=0, stop={"eval_return": goal}).wait()

    assert job.summary.best_eval_return >= goal
    assert (job.state, job.attempt, job.device, job.backend) == ("succeeded", 1, "cpu", "fused")
    assert job.step < job.total_steps
    assert {"python", "rlyard", "torch", "gymnasium"} <= set(job.versions)
    assert [event.state for event in job.events()] == ["queued", "running", "succeeded"]
    assert "evaluation return" in list(job.logs())[-1].text
    series = job.metrics().series
    assert series["eval/return_mean"].steps[-1] == series["loss/value"].steps[-1] == job.step
    policy = rlyard.load_policy(job.download_policy(tmp_path))
    assert np.mean([play(policy, seed) for seed in range(10)]) > poor


@pytest.mark.parametrize(
    ("algorithm", "env", "steps"), [("a2c", "CartPole-v1", 5000), ("sac", "Pendulum-v1", 300)]
)
def test_resolved_repeats_the_job_bit_for_bit(client, tmp_path, algorithm, env, steps):
    first = client.submit(algorithm=algorithm, env=env, total_steps=steps).wait()
    again = client.submit(first.resolved)
    Run(first.resolved).policy.save(tmp_path / "library")

    assert "seed" not in first.spec
    assert again.wait().resolved == first.resolved
    paths = [job.download_policy(tmp_path, checkpoint="latest") for job in (first, again)]
    assert paths[0].read_bytes() == paths[1].read_bytes() == (tmp_path / "library").read_bytes()


def test_best_and_latest_are_both_kept_and_deleted_with_the_job(client, service, tmp_path):
    spec = toy_job(
        total_steps=480, env={"terminate_at": 10}, checkpoints={"every_steps": 80, "keep": 2}
    )
    spec["env"]["id"], spec["evaluation"]["every_steps"] = "toy_envs:Fading-v0", 80
    job = client.submit(spec).wait()

    best, before_last, latest = job.checkpoints()
    assert [(c.best, c.latest) for c in (best, before_last, latest)] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    assert best.eval_return == job.summary.best_eval_return > latest.eval_return
    assert [c.step for c in (best, before_last, latest)] == [80, 400, 480]

    def content(**choice):
        return job.download_policy(tmp_path / "p", **choice).read_bytes()

    assert content() == content(checkpoint=best.id) != content(checkpoint="latest")
    with pytest.raises(rlyard.NotFoundError, match=latest.id):
        content(checkpoint="other")
    [folder] = service.home.glob(f"objects/*/jobs/{job.id}")
    assert len(list(folder.iterdir())) == 3
    job.delete()
    assert not folder.exists()


def test_jobs_run_side_by_side_up_to_the_slots_and_cancel_frees_one(client, service):
    first, second = client.submit(endless_job()), client.submit(endless_job("a3c"))
    wait_until_training(first)
    wait_until_training(second)
    waiting, urgent = client.submit(toy_job()), client.submit(toy_job(priority=1))
    wait_until_training(first, past=first.refresh().step + 500)
    assert (waiting.refresh().state, urgent.refresh().state) == ("queued", "queued")
    with pytest.raises(TimeoutError, match="still queued"):
        waiting.wait(timeout=0)
    trees = [[process, *process.children(recursive=True)] for process in service.job_processes()]
    doomed = max(trees, key=len)
    assert len(doomed) >= 3

    asked = time.monotonic()
    assert second.cancel().state == "cancelled"
    wait_for(lambda: not set(doomed) & set(service.family()))
    assert time.monotonic() - asked < 2

    assert urgent.wait().finished_at <= waiting.wait().started_at
    assert second.step == client.job(second.id).step
    assert first.refresh().state == "running"


def test_pause_and_resume_lose_no_step(client, service):
    job = wait_until_training(client.submit(endless_job()), past=100)
    paused_at = job.pause().wait().step
    assert job.state == "paused"
    assert job.checkpoints()[-1].step == paused_at
    assert not service.job_processes()

    job.resume(total_steps=paused_at + 400).wait()

    assert (job.state, job.attempt, job.retries, job.resumed_exactly) == ("succeeded", 2, 0, False)
    assert any("not exact: the environments" in line.text for line in job.logs())
    metrics = job.metrics("loss/value")
    assert metrics.resumed_from_step == paused_at
    assert metrics.series["loss/value"].steps == [*range(40, job.step, 40), job.step]


def test_a_finished_job_goes_on_past_the_rule_that_stopped_it(client):
    evaluation = {"every_steps": 80, "episodes": 1}
    job = client.submit(toy_job(stop={"eval_return": 10}, evaluation=evaluation)).wait()
    assert job.events()[-1].reason == "Evaluation reached 10 at step 80."
    with pytest.raises(rlyard.ConflictError, match="total_steps above 80"):
        job.resume()
    with pytest.raises(rlyard.InvalidRequestError, match="above the job's step"):
        job.resume(80)
    assert job.resume(400).finished_at is None
    assert (job.wait().step, job.resolved["total_steps"], job.spec["total_steps"]) == (
        400,
        400,
        200,
    )


def test_what_an_env_prints_is_its_log_and_it_gets_no_credentials(client):
    job = client.submit(toy_job(env={"trouble": "print"}, total_steps=400))
    lines = [line.text for line in job.logs(follow=True)]
    assert (job.state, job.step) == ("succeeded", 400)
    assert '{"kind": "ended", "finished": true}' in lines
    assert "\x1b]0;title\x07[bold]café\ufffd" in lines
    variables = next(line for line in lines if line.startswith("variables:")).split()
    assert "PATH" in variables
    assert not [name for name in variables if name.startswith(("RLYARD_", "AWS_"))]


def test_a_job_starts_from_anothers_checkpoint_even_if_that_one_is_deleted(client, tmp_path):
    first = client.submit(
        algorithm="a2c",
        env="CartPole-v1",
        seed=0,
        network={"hidden": [32]},
        stop={"eval_return": 300},
    ).wait()
    [best] = [checkpoint for checkpoint in first.checkpoints() if checkpoint.best]
    frozen = {"name": "a2c", "learning_rate": 0}
    second = client.submit(
        algorithm=frozen, env="CartPole-v1", seed=0, total_steps=1, start_from=first.id
    )
    first.delete()

    assert second.wait().summary.best_eval_return == pytest.approx(best.eval_return, rel=0.2)
    assert second.resolved["start_from"] == {"job": first.id, "checkpoint": best.id}
    assert (second.step, second.resolved["network"]["hidden"]) == (64, [32])
    with pytest.raises(rlyard.InvalidRequestError, match="start_from: There is no job"):
        client.validate(second.spec)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert second.download_policy(tmp_path / "link").is_symlink()
