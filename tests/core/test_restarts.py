"""Surviving the faults of an environment."""

import re
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from processes import wait_for
from rlyard_core import Observer, Trainer, TrainingError
from rlyard_core.envs.batch import Purpose
from rlyard_core.runtime.seeding import Stream, env_seeds
from rlyard_schemas.spec.job import EnvSpec
from simulators import Journaled, events, still_open
from training import Run, batch_of, quick, slow

PPO = {"name": "ppo", "rollout_steps": 16, "batch_size": 16, "learning_rate": 0.01}
SAC = {"name": "sac", "batch_size": 8, "learning_starts": 10, "learning_rate": 0.01}


def fragile(fault, kwargs=None, **env):
    if env.get("num_envs") == 1:
        env["isolate"] = False  # It keeps the trial short, and a lone copy has a process anyway.
    timeout = {"step_timeout_seconds": 1} if fault == "hang" else {}
    kwargs = {"fault": fault, "at": 68} | (kwargs or {})
    return {"entry_point": "simulators:Fragile", "kwargs": kwargs, "num_envs": 2, **timeout, **env}


@pytest.mark.parametrize(
    ("algorithm", "fault", "cause"),
    [
        (PPO, "raise", "the solver diverged"),
        (PPO, "nan", "holds NaN"),
        (SAC, "crash", "crashed with SIGSEGV"),
        slow(PPO, "hang", "step_timeout_seconds(?s:.*)in wait_for_the_solver"),
        slow({"name": "a3c", "actors": 1, "learning_rate": 0.01}, "crash", "SIGSEGV"),
    ],
)
def test_a_fault_costs_one_episode(tmp_path, caplog, algorithm, fault, cause):
    journal = tmp_path / "journal"
    env = fragile(fault, {"journal": str(journal)}, max_restarts=100)
    run = Run(quick(algorithm, env, total_steps=320))

    faults = sum(event == "fault" for _, event, *_ in events(journal))
    assert run.last("env/restarts") == faults == caplog.text.count("Restart ") >= 4
    assert set(run.curves["train/episode_length"].values()) == {5}
    assert max(run.curves["train/episode_return"].values()) <= 5
    assert run.last("eval/return_mean") == 5
    assert re.search(cause, caplog.text)
    assert re.search(r"seed was \d+, 13 episodes before, and its last action [01]\.", caplog.text)


@pytest.mark.parametrize("backend", ["eager", "fused"])
def test_a_broken_step_is_not_learned_from_and_the_one_before_it_bootstraps(backend):
    env = fragile("nan", {"at": 23, "length": 100}, num_envs=1, max_restarts=1)
    settings = {"resources": {"backend": backend}, "evaluation": {"enabled": False}}
    with Trainer(quick(PPO | {"gamma": 0.9, "rollout_steps": 26}, env, **settings)) as trainer:
        learner = trainer._learner
        rollout = learner._collector.collect(np.random.default_rng(0), lambda: None)
        batch, _ = learner._estimator.estimate(rollout, learner.runner.critic_memory)
        after = learner._kernels.values(np.float32([[22]]))[0]

    assert batch.observations.ravel().tolist() == [*range(22), 0, 1, 2]
    assert batch.returns[21] == pytest.approx(batch.actions[21] + 0.9 * after, abs=1e-5)
    assert rollout.agent_steps == 25


def test_replay_never_gives_a_broken_step_or_looks_past_one():
    algorithm = SAC | {"n_step": 3, "gamma": 0.5, "batch_size": 500}
    env = fragile("nan", {"at": 23, "length": 100}, num_envs=1, max_restarts=1)
    with Trainer(quick(algorithm, env, evaluation={"enabled": False})) as trainer:
        for _ in range(25):
            trainer._learner._explore()
        batch, _ = trainer._learner._sampler.sample(np.random.default_rng(0), None)

    seen = np.stack([batch.observations[:, 0], batch.successors[:, 0], batch.discounts], 1)
    assert {tuple(row) for row in seen.tolist() if row[0] > 18} == {
        (19, 22, 0.125),
        (20, 22, 0.25),
        (21, 22, 0.5),
    }
    assert (trainer.step, batch.rewards.max() < 2) == (24, True)


def test_an_evaluation_says_how_many_episodes_it_lost():
    env = fragile("raise", {"at": 23}, num_envs=1, max_restarts=10)
    evaluation = {"episodes": 10, "copies": 1}
    run = Run(quick({"name": "a2c", "rollout_steps": 4}, env, total_steps=4, evaluation=evaluation))

    assert (run.last("eval/lost_episodes"), run.last("eval/length_mean")) == (2, 5)
    assert "2 of its 10 episodes" in run.trainer.summary.warnings[0].message
    assert 0 < run.trainer.summary.random_return < 5
    assert len(run.policy.evaluate()) == 8


def test_an_evaluation_that_lost_half_its_episodes_has_no_score_and_ends_no_job():
    env = fragile("raise", {"at": 8}, num_envs=1, max_restarts=100)
    settings = {
        "evaluation": {"episodes": 4, "copies": 1, "every_steps": 4},
        "stop": {"eval_return": 0},
    }
    run = Run(quick({"name": "a2c", "rollout_steps": 4}, env, total_steps=8, **settings))
    assert (run.trainer.summary.stop_reason, run.curves["eval/return_mean"]) == ("total_steps", {})
    assert "so it has no score" in run.trainer.summary.warnings[0].message


def test_an_evaluation_episode_that_cannot_begin_is_lost_and_not_replaced():
    [bad, *_] = env_seeds(0, Stream.EVALUATION_ENVS, count=3)

    class Choosy(Journaled):
        def reset(self, *, seed=None, options=None):
            assert seed != bad
            return super().reset(seed=seed)

    spec = quick(
        "a2c", {"num_envs": 1, "max_restarts": 9}, total_steps=1, evaluation={"episodes": 3}
    )
    assert Run(spec, env_factory=Choosy).last("eval/lost_episodes") == 1


def test_a_fault_at_the_very_first_step_is_survived_and_resuming_spends_no_restart(tmp_path):
    class Touchy(Journaled):
        def reset(self, *, seed=None, options=None):
            self.is_doomed = seed == 0
            return super().reset(seed=seed)

        def step(self, action):
            assert not self.is_doomed
            return super().step(action)

    spec = quick("a2c", {"num_envs": 1, "max_restarts": 1}, total_steps=32)
    Run(spec, folder=tmp_path, stop_at=8, env_factory=Touchy)
    assert Run(spec, resume=tmp_path, env_factory=Touchy).last("env/restarts") == 1


def test_a_copy_that_hangs_in_python_gives_its_licence_back(tmp_path, caplog):
    kwargs = {"journal": str(tmp_path / "journal"), "seats": 1, "at": 40}
    env = fragile(
        "sleep", kwargs, num_envs=1, max_copies=1, max_restarts=9, step_timeout_seconds=0.5
    )
    assert (
        Run(quick({"name": "a2c", "rollout_steps": 4}, env, total_steps=48)).last("env/restarts")
        == 1
    )
    assert "time.sleep(600)" in caplog.text


def test_past_the_limit_the_job_fails_with_the_first_cause_even_after_a_resume(tmp_path, caplog):
    journal = tmp_path / "journal"
    env = fragile("raise", {"journal": str(journal), "at": 30}, num_envs=1, max_restarts=2)
    spec = quick({"name": "a2c", "rollout_steps": 4}, env, total_steps=500)
    Run(spec, folder=tmp_path / "saved", stop_at=40)
    with pytest.raises(TrainingError) as caught:
        Run(spec, resume=tmp_path / "saved")

    broken = [copy for copy, event, *_ in events(journal) if event == "fault"]
    fault = caught.value.fault
    assert len(broken) == 3
    assert re.search(f"in {broken[0]}.*first of 3 faults, and env.max_restarts is 2", fault.message)
    assert (fault.code, broken[0] in fault.traceback) == ("env_error", True)
    assert not still_open(journal)


def test_a_checkpoint_holds_no_error_that_might_quote_a_secret(tmp_path):
    env = fragile("raise", {"at": 30}, num_envs=1, max_restarts=1, secrets=["TOKEN"])
    spec = quick({"name": "a2c", "rollout_steps": 4}, env, total_steps=500)
    Run(spec, folder=tmp_path, stop_at=40)
    assert b"diverged" not in (tmp_path / "state.safetensors").read_bytes()
    with pytest.raises(TrainingError, match="Restart 1 has the first cause"):
        Run(spec, resume=tmp_path)


@pytest.mark.parametrize("fault", ["raise", "nan", "hang"])
def test_by_default_a_fault_ends_the_job_and_names_the_setting(fault):
    with pytest.raises(TrainingError, match=r"set env.max_restarts") as caught:
        Run(quick("a2c", fragile(fault, {"at": 30}), total_steps=500))
    assert ("in wait_for_the_solver" in caught.value.fault.traceback) == (fault == "hang")


def test_a_copy_that_can_never_begin_ends_the_job_soon(monkeypatch):
    monkeypatch.setattr("rlyard_core.envs.processes._FIRST_WAIT_SECONDS", 0)
    env = {"id": "CartPole-v1", "kwargs": {"mass": 1}, "max_restarts": 10**6}
    with pytest.raises(TrainingError, match=r"argument 'mass'.*made anew 5 times"):
        Trainer(quick("a2c", env))


@pytest.mark.parametrize("variables", [None, {}])
def test_a_crashed_copys_solver_goes_before_the_new_copy_comes(tmp_path, variables):
    kwargs = {"fault": "crash", "at": 1, "solver": str(pids := tmp_path / "solvers")}
    spec = EnvSpec(
        entry_point="simulators:Fragile", kwargs=kwargs | {"variables": variables}, max_restarts=1
    )
    with closing(batch_of(spec, Purpose.TRAINING)) as envs:
        envs.start([0])
        first = psutil.Process(int(pids.read_text()))
        envs.step(np.zeros(1, np.int64))
        second = psutil.Process(int(pids.read_text().split()[1]))
        wait_for(lambda: not first.is_running() or first.status() == "zombie")
        assert second.status() != "zombie"


def test_a_copy_in_the_middle_of_a_long_step_is_closed_too(tmp_path):
    journal, claim = tmp_path / "journal", tmp_path / "claim"

    class Stuck(Journaled):
        def step(self, action):
            if Path(claim).exists():
                self.note("stuck")
                try:
                    raise ConnectionError
                except ConnectionError:  # As a loop that reconnects would wait.
                    time.sleep(600)
            return super().step(action)

    class Interrupting(Observer):
        def on_progress(self):
            if trainer.step:
                claim.touch()
                process = trainer._learner.envs._processes[0]
                process.send("step", np.zeros(1, np.int64))
                wait_for(lambda: any(event == "stuck" for _, event, *_ in events(journal)))
                raise KeyboardInterrupt

    spec = quick("a2c", {"kwargs": {"journal": str(journal)}, "num_envs": 2, "isolate": True})
    with pytest.raises(KeyboardInterrupt), Trainer(spec, env_factory=Stuck) as trainer:
        trainer.train(Interrupting())
    assert not still_open(journal)
