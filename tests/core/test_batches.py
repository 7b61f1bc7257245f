"""Environments that step their own copies: Gymnasium's, Stable-Baselines3's and EnvPool's."""

from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from rlyard_core import Trainer, TrainingError
from rlyard_core.checks.report import check_env
from rlyard_core.envs.batch import Purpose
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec
from rlyard_schemas.spec.validation import check_spec
from simulators import Guesses, Journaled, Lane, batched, most_alive
from training import Run, batch_of, broken_and_unbroken, quick, slow

KINDS = ["NextStep", "SameStep", "Disabled", "sb3"]
PPO = {"name": "ppo", "rollout_steps": 16, "batch_size": 32, "learning_rate": 0.01}
SAC = {"name": "sac", "batch_size": 32, "learning_starts": 50, "learning_rate": 0.01}
GUESSES = {"entry_point": "simulators:Guesses"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_transitions_with_the_true_last_observation(kind):
    spec = EnvSpec(info_metrics=[{"key": "t", "reduce": "sum"}])
    with closing(batch_of(spec, Purpose.TRAINING, factory=partial(batched, kind))) as envs:
        envs.start([0, 1])
        now, transitions, episodes = envs.buffers, [], []
        while len(transitions) < 7:
            before, starts, is_real = now.observations[0, 0], now.starts[0], now.present[0]
            episodes += envs.step(np.zeros(2, np.int64)).items()
            after = now.successors[0, 0], now.rewards[0], now.ended[0], now.terminated[0]
            transitions += [(starts, before, *after)] if is_real else []

    episode = [(t == 0, t, t + 1, 1, t == 2, False) for t in range(3)]
    assert transitions == (episode * 3)[:7]
    reported = [(copy, each["train/episode_return"], each["info/t"]) for copy, each in episodes]
    assert reported[:3] == [(0, 3, 6), (1, 4, 10), (0, 3, 6)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("algorithm", [PPO, SAC], ids=["ppo", "sac"])
def test_every_kind_trains_and_is_scored(kind, algorithm):
    steps = 3000 if algorithm is PPO else 1000
    evaluation = {"episodes": 6, "max_episode_steps": 20}
    spec = quick(algorithm, {}, total_steps=steps, evaluation=evaluation)
    run = Run(spec, env_factory=partial(batched, kind, Lane, 4))

    assert run.trainer.resolved["env"]["num_envs"] == 4
    assert run.policy.evaluate() == [-2] * 6 == [run.last("eval/return_mean")] * 6
    assert run.trainer.summary.warnings == []
    assert "could not be saved" in run.trainer.inexact_reason


def test_filler_steps_are_not_counted_or_normalised():
    env = {"normalize_observations": True}
    spec = quick({"name": "a2c", "rollout_steps": 1}, env, total_steps=30)
    run = Run(spec, env_factory=partial(batched, "NextStep", size=1))
    moments = run.trainer._learner.arrays()["normalizers"]["observations"]
    assert (run.trainer.step, moments["count"][0]) == (30, 30)
    assert moments["mean"][0] == pytest.approx(1)  # Of 0, 1 and 2. The last, 3, is never acted on.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("masks", ["info", "method"])
def test_masks_are_obeyed(kind, masks):
    spec = quick(PPO, {}, total_steps=64, evaluation={"episodes": 3})
    run = Run(spec, env_factory=partial(batched, kind, masks=masks))
    assert run.policy.evaluate() == [3, 4, 3]


def normalised_by_sb3():
    from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

    return VecMonitor(VecNormalize(batched("sb3")))


@pytest.mark.parametrize(
    ("factory", "words"),
    [
        (normalised_by_sb3, "VecNormalize keeps statistics"),
        (lambda: gym.wrappers.vector.NormalizeReward(batched("NextStep")), "NormalizeReward keeps"),
    ],
)
def test_a_wrapper_that_normalises_is_warned_of(factory, words):
    with Trainer(quick("a2c", {}), env_factory=factory) as trainer:
        assert [each for each in trainer.summary.warnings if words in each.message]


def test_an_undeclared_mode_is_told_from_the_last_observations_and_warned_of():
    class Undeclared(Guesses):
        def __init__(self):
            self.num_envs, self.left = 4, -1

        def step(self, actions):
            shown, *rest, cut, _ = super().step(actions)
            return shown, *rest, cut, {"final_obs": shown} if cut.any() else {}

    run = Run(quick("a2c", {}, total_steps=200), env_factory=Undeclared)
    assert set(run.curves["train/episode_length"].values()) == {4}
    assert "autoreset_mode" in run.trainer.summary.warnings[0].message


def test_info_may_come_as_a_list():
    def factory():
        return gym.wrappers.vector.DictInfoToList(batched("NextStep", masks="info"))

    run = Run(quick("a2c", {"info_metrics": ["t"]}, total_steps=32), env_factory=factory)
    assert run.last("eval/info/t") == 3


def test_a_hidden_last_observation_is_warned_of():
    run = Run(quick(PPO, GUESSES, total_steps=2000))
    assert run.last("eval/return_mean") == 4
    assert [each.code for each in run.trainer.summary.warnings] == ["hidden_last_observation"]


@pytest.mark.parametrize("algorithm", [PPO, SAC], ids=["ppo", "sac"])
def test_a_batch_with_a_state_resumes_exactly(tmp_path, algorithm):
    spec = quick(
        algorithm | {"rollout_steps": 3} if algorithm is PPO else algorithm,
        GUESSES,
        total_steps=480,
    )
    assert broken_and_unbroken(tmp_path, spec, [100, 300]) == (True, None)


@pytest.mark.slow
def test_a_fault_rebuilds_the_whole_batch():
    env = GUESSES | {"kwargs": {"fail_at": 70}, "max_restarts": 5, "isolate": False}
    run = Run(quick(PPO | {"gamma": 0.9}, env, total_steps=2000))
    assert (run.last("env/restarts"), run.last("eval/return_mean")) == (1, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_only_batch_is_lent_to_evaluation(tmp_path, kind):
    journal = tmp_path / "journal"
    spec = quick(PPO, {"max_copies": 1}, total_steps=600, evaluation={"every_steps": 200})
    run = Run(spec, env_factory=partial(batched, kind, Journaled, 3, journal=journal))
    assert (run.last("eval/return_mean"), most_alive(journal)) == (5, 3)
    assert set(run.curves["train/episode_length"].values()) == {5}


def test_a_large_batch_gets_a_shorter_rollout_and_the_check_counts_all_its_steps():
    spec = {"env": GUESSES | {"kwargs": {"size": 1024}}}
    with Trainer(spec) as trainer:
        algorithm = trainer.resolved["algorithm"]
    assert (algorithm["name"], algorithm["rollout_steps"], algorithm["batch_size"]) == (
        "ppo",
        16,
        512,
    )
    assert check_env(check_spec(spec), UserCode()).batch == 1024


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"num_envs": 3}, "steps 16 copies of its own, and env.num_envs is 3"),
        ({"max_episode_steps": 9}, "env.max_episode_steps cannot be applied"),
        ({"frame_stack": 2}, "env.frame_stack cannot be applied"),
    ],
)
def test_what_a_batch_cannot_do_is_refused(settings, words):
    with pytest.raises(TrainingError, match=words):
        Trainer(quick("a2c", GUESSES | settings))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda shown, paid: (shown[1:], paid), "15 observations for 16 copies"),
        (lambda shown, paid: (shown, paid[:2]), "2 rewards for 16 copies"),
        (lambda shown, paid: (shown * np.nan, paid), "observation holds NaN"),
        (lambda shown, paid: (shown, paid + np.inf), "a reward is NaN, infinite"),
    ],
)
def test_a_bad_answer_is_named(change, words):
    class Bad(Guesses):
        def step(self, actions):
            shown, paid, *rest = super().step(actions)
            return *change(shown, paid), *rest

    with pytest.raises(TrainingError, match=words):
        Trainer(quick("a2c", {}), env_factory=Bad)


def in_envpool():
    envpool = pytest.importorskip("envpool", reason="needs the envpool dependency group")
    return envpool.make_gymnasium("CartPole-v1", num_envs=8)


def in_subprocesses():
    from stable_baselines3.common.vec_env import SubprocVecEnv

    return SubprocVecEnv([partial(gym.make, "CartPole-v1")] * 2, start_method="fork")


@pytest.mark.filterwarnings("ignore:EnvPool seeds are fixed")
@pytest.mark.parametrize(
    "factory",
    [
        slow(partial(gym.make_vec, "CartPole-v1", 8)),
        slow(partial(gym.make_vec, "CartPole-v1", 2, "async")),
        slow(in_subprocesses),
        slow(in_envpool),
    ],
    ids=["numpy", "async", "subprocesses", "envpool"],
)
def test_cartpole_is_learned_in_the_batches_that_libraries_offer(factory):
    factory().close()
    spec = {"algorithm": "ppo", "env": {}, "seed": 0, "total_steps": 30_000}
    run = Run(spec | {"stop": {"eval_return": 200}}, env_factory=factory)
    assert run.trainer.summary.stop_reason == "eval_return"
    assert run.trainer.summary.random_return < 50
