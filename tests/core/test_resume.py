"""A run that is stopped and resumed equals one that never stopped, or says that it does not."""

import shutil
from collections import deque

import gymnasium as gym
import numpy as np
import pytest

from rlyard_core import Trainer, TrainingError, machine
from rlyard_core.algorithms.sac.replay import buffer as replay
from rlyard_core.envs.plain_data import decode, encode
from rlyard_core.files import TRAINING_STATE
from training import Run, broken_and_unbroken, quick, same_arrays, saved_agent, slow

A2C = {"name": "a2c", "normalize_returns": True, "critic_batch_size": 8, "entropy_coef": 0.01}
SAC = {"name": "sac", "batch_size": 16, "n_step": 3, "buffer_size": 150, "learning_starts": 60}
SPARING_SAC = SAC | {"train_every": 4}
ENV = {
    "num_envs": 3,
    "max_episode_steps": 23,
    "normalize_observations": True,
    "normalize_rewards": True,
}


def latest_of(family):
    specs = (s for s in gym.registry.values() if f".{family}." in str(s.entry_point))
    return sorted({s.name: s.id for s in sorted(specs, key=lambda s: s.version)}.values())


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(replay, "_TRANSITIONS_PER_PART", 30)


def job(algorithm, env_id, total_steps=480, **settings):
    evaluation = {"every_steps": 100, "episodes": 2, "deterministic": False}
    env = {"id": env_id, **ENV}
    return quick(algorithm, env, total_steps=total_steps, evaluation=evaluation, **settings)


@pytest.mark.parametrize(
    ("algorithm", "env_id"),
    [(A2C, "CartPole-v1"), (A2C, "Saveable"), slow(SAC, "Pendulum-v1"), (SPARING_SAC, "Saveable")],
)
def test_a_run_resumes_exactly_wherever_it_is_stopped(tmp_path, algorithm, env_id):
    assert broken_and_unbroken(tmp_path, job(algorithm, env_id)) == (True, None)


@pytest.mark.parametrize(
    "env_id",
    [
        *latest_of("classic_control"),
        *(slow(each) for each in latest_of("mujoco")),
        *(slow(each) for each in latest_of("toy_text")),
        "LunarLander-v3",
    ],
)
def test_each_tested_environment_resumes_in_its_first_episode_and_in_a_later_one(tmp_path, env_id):
    spec = job(A2C, env_id, total_steps=64)
    spec["env"] |= {"num_envs": 1, "max_episode_steps": 13}
    spec["evaluation"] |= {"every_steps": 24, "episodes": 1}
    assert broken_and_unbroken(tmp_path, spec, [8, 32]) == (True, None)


@pytest.mark.parametrize(
    ("backend", "env_id"),
    [
        ("eager", "Pendulum-v1"),
        slow("eager", "Saveable"),
        slow("eager", "Hopper-v5"),
        slow("fused", "HalfCheetah-v5"),
    ],
)
def test_sac_resumes_in_its_warm_up_and_with_a_full_buffer(tmp_path, backend, env_id):
    spec = job(SPARING_SAC, env_id, total_steps=210, resources={"backend": backend})
    assert broken_and_unbroken(tmp_path, spec, [30, 170]) == (True, None)


def test_training_episodes_that_are_cut_short_resume_exactly(tmp_path):
    spec = job(SPARING_SAC, "Pendulum-v1", total_steps=210)
    spec["env"]["max_training_episode_steps"] = 7
    assert broken_and_unbroken(tmp_path, spec, [21, 30, 170]) == (True, None)


@pytest.mark.slow
@pytest.mark.parametrize("mkl", [False, True])
def test_wide_layers_on_two_threads_resume_exactly(tmp_path, monkeypatch, mkl):
    monkeypatch.setattr(machine, "mkl_is_quickest", lambda: mkl)
    algorithm = SAC | {"batch_size": 128, "train_every": 8}
    spec = job(algorithm, "Humanoid-v5", 120, network={"hidden": [256, 256]}, resources={"cpus": 2})
    assert broken_and_unbroken(tmp_path, spec, [80]) == (True, None)


@pytest.mark.parametrize("algorithm", [A2C, SPARING_SAC], ids=["a2c", "sac"])
def test_an_env_that_cannot_be_saved_carries_on_and_says_so(tmp_path, algorithm):
    alike, reason = broken_and_unbroken(tmp_path, job(algorithm, "Drifting", 210), [30, 170])
    assert not alike
    assert "new episodes have begun" in reason


def test_a_state_that_cannot_be_stored_is_reported_and_stops_nothing(tmp_path, caplog):
    spec = job(A2C, "Saveable")
    spec["env"]["kwargs"] = {"extra": True}
    Run(spec, folder=tmp_path, stop_at=100)
    assert "cannot hold the type object" in caplog.text
    assert Run(spec, resume=tmp_path).trainer.inexact_reason


def test_a_replay_that_ends_elsewhere_is_not_called_exact(tmp_path):
    spec = job(A2C, "Pendulum-v1")
    Run(spec, folder=tmp_path, stop_at=100)
    spec["env"]["kwargs"] = {"g": 3}
    assert "new episodes" in Run(spec, resume=tmp_path).trainer.inexact_reason


@pytest.mark.parametrize(
    ("resources", "patched", "words"),
    [
        ({"backend": "eager"}, {}, "backend changed from fused to eager"),
        ({"cpus": 2}, {}, "threads changed from 1 to 2"),
        ({}, {"processor": lambda device: "another"}, "processor changed"),
        ({}, {"versions": lambda: {"torch": "9"}}, "torch changed"),
    ],
)
def test_other_arithmetic_is_not_called_exact_then_or_later(tmp_path, resources, patched, words):
    spec = job(A2C, "CartPole-v1", total_steps=72)
    Run(spec, folder=tmp_path, stop_at=24)
    spec |= {"resources": resources}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in patched.items():
            patch.setattr(machine, name, value)
        assert (
            words in Run(spec, resume=tmp_path, folder=tmp_path, stop_at=48).trainer.inexact_reason
        )
        assert Run(spec, resume=tmp_path).trainer.inexact_reason == "an earlier resume was not"


def test_states_come_back_with_their_types(tmp_path):
    state = {
        (1, "a"): [None, True, 2**80, float("inf"), "$tensor", b"", b"\0"],
        "$part": (np.float32(0.1), np.bool_(True), np.array(["é"]), np.eye(2, dtype=">i2").T),
        3: [{1}, deque([1], maxlen=4), np.zeros((0, 2)), np.array(1.5), ["array", 1]],
    }
    TRAINING_STATE.write(tmp_path / "f", {"own": encode(state)})
    assert repr(decode(TRAINING_STATE.read(tmp_path / "f")["own"])) == repr(state)


def test_a_checkpoint_writes_only_the_new_replay(tmp_path):
    spec = quick(SPARING_SAC | {"buffer_size": 1000}, "Pendulum-v1", total_steps=400)
    Run(spec, folder=tmp_path / "first", stop_at=300)
    stored = {path.name for path in (tmp_path / "first").iterdir()}
    names = Run(spec, resume=tmp_path / "first", stop_at=340).trainer.save(
        tmp_path / "next", stored=stored
    )

    written = {path.name for path in (tmp_path / "next").glob("replay-*")}
    assert written == {"replay-270.safetensors", "replay-300.safetensors"}
    assert len(names) == 2 + 11
    for name in set(names[2:]) - written:
        shutil.copy(tmp_path / "first" / name, tmp_path / "next")
    assert Run(spec, resume=tmp_path / "next").trainer.inexact_reason is None


def test_a_lost_part_of_replay_costs_only_the_steps_up_to_it(tmp_path):
    spec = quick(SPARING_SAC, "Pendulum-v1", total_steps=400)
    Run(spec, folder=tmp_path, stop_at=300)
    (tmp_path / "replay-210.safetensors").unlink()
    run = Run(spec, resume=tmp_path, folder=tmp_path, stop_at=301)
    assert "replay buffer is lost" in run.trainer.inexact_reason
    assert TRAINING_STATE.read(tmp_path / "state.safetensors")["learner"]["replay"]["oldest"] == 240
    assert Run(spec, resume=tmp_path).finished


def test_a_buffer_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(replay, "memory_bytes", lambda: 10**9)
    with pytest.raises(TrainingError, match=r"needs 3\.6 GB, and the worker has 1\.0 GB"):
        Trainer(quick(SAC | {"buffer_size": 10**8}, "Pendulum-v1"))


@pytest.mark.parametrize("algorithm", [A2C, SAC], ids=["a2c", "sac"])
def test_a_new_run_starts_from_anothers_weights_and_statistics(tmp_path, algorithm):
    Run(job(algorithm, "Pendulum-v1", total_steps=96), folder=tmp_path / "old")
    with Trainer(
        {"algorithm": algorithm, "env": "Pendulum-v1"}, start_from=tmp_path / "old"
    ) as new:
        new.save(tmp_path / "new")
        assert (new.step, new.resolved["network"]["hidden"]) == (0, [16])
    old, new = saved_agent(tmp_path / "old"), saved_agent(tmp_path / "new")
    for name, moments in old["normalizers"].items():
        assert all(same_arrays(moments[key], new["normalizers"][name][key]) for key in moments)
    for name, optimizer in new["optimizers"].items():
        assert same_arrays(optimizer["weights"], old["optimizers"][name]["weights"])
        assert optimizer["steps"] == [0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"network": {"hidden": [8]}}, r"network\.hidden: \[16\]"),
        ({"algorithm": "sac"}, "each other's weights"),
        ({"env": "MountainCarContinuous-v0"}, "other observations or actions"),
        ({"env": "CartPole-v1"}, "other observations or actions"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, changes, words):
    Run(quick("a2c", "Pendulum-v1", total_steps=1), folder=tmp_path)
    with pytest.raises(TrainingError, match=words):
        Trainer({"algorithm": "a2c", "env": "Pendulum-v1"} | changes, start_from=tmp_path)


def test_a_stop_does_not_wait_for_an_evaluation(tmp_path):
    spec = quick(SAC, "Pendulum-v1", total_steps=100)
    stopped = Run(spec, folder=tmp_path, stop_at=100)
    assert (stopped.finished, stopped.checkpoints) == (False, [(100, None)])
    resumed = Run(spec, resume=tmp_path)
    assert (resumed.finished, list(resumed.curves["eval/return_mean"])) == (True, [100])


def test_saving_removes_outdated_replay_and_none_of_the_users_files(tmp_path):
    own = ["replay-notes.txt", "replay-best.safetensors"]
    for name in [*own, "replay-900.safetensors"]:
        (tmp_path / name).touch()
    Run(quick(SAC, "Pendulum-v1", total_steps=10), folder=tmp_path)
    assert {path.name for path in tmp_path.glob("replay-*")} == set(own)


def test_a_checkpoint_brings_the_settings_that_were_left_open(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    spec = {"algorithm": "a2c", "env": "CartPole-v1"}
    with Trainer(spec | {"total_steps": 64, "network": {"hidden": [4]}}) as first:
        first.save("~/run")
    assert (tmp_path / "run").is_dir()
    with Trainer(spec | {"total_steps": 128}, "~/run") as resumed:
        assert resumed.resolved == first.resolved | {"total_steps": 128}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"algorithm": "sac"}, 'algorithm.name: is "a2c" in the checkpoint'),
        ({"algorithm": {"name": "a2c", "optimizer": "adam"}}, 'optimizer.name: is "rmsprop"'),
        ({"network": {"activation": "relu"}}, 'network.activation: is "tanh"'),
        ({"env": {"id": "CartPole-v1", "normalize_rewards": False}}, "normalize_rewards: is true"),
        ({"resources": {"learners": 2}}, "resources.learners: is 1"),
        ({"env": "Acrobot-v1"}, "does not fit this job's settings or environment: its"),
    ],
)
def test_a_resume_names_a_change_that_its_checkpoint_cannot_follow(tmp_path, changes, words):
    spec = {"algorithm": "a2c", "env": "CartPole-v1"}
    with Trainer(spec) as first:
        first.save(tmp_path)
    with pytest.raises(ValueError, match=words):
        Trainer(spec | changes, tmp_path)


def test_a_preset_gives_a_checkpoint_no_setting_that_is_newer_than_it(tmp_path):
    spec = {"algorithm": "sac", "env": "Pendulum-v1"}
    with Trainer(spec) as first:
        first.save(tmp_path)
    older = TRAINING_STATE.read(tmp_path / "state.safetensors")
    assert older["resolved"]["algorithm"].pop("warmup_hold_steps") > 1
    TRAINING_STATE.write(tmp_path / "state.safetensors", older)
    for given in (spec, older["resolved"]):
        with Trainer(given, tmp_path) as resumed:
            assert resumed.resolved["algorithm"]["warmup_hold_steps"] == 1


@pytest.mark.parametrize("algorithm", [A2C, SAC], ids=["a2c", "sac"])
def test_a_new_run_takes_on_held_noise(tmp_path, algorithm):
    Run(quick(algorithm | {"sde": True}, "Pendulum-v1", total_steps=1), folder=tmp_path)
    with Trainer({"algorithm": algorithm, "env": "Pendulum-v1"}, start_from=tmp_path) as new:
        assert new.resolved["algorithm"]["sde"]
