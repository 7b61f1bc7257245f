from unittest.mock import Mock

import numpy as np
import pytest
from gymnasium.spaces import Box

from rlyard_core import Trainer, TrainingError
from rlyard_core.envs.batch import Purpose
from rlyard_core.spaces.actions import ActionCodec
from rlyard_schemas.spec.job import EnvSpec
from toy_envs import Constant
from training import Run, batch_of, quick


def counters(purpose, count):
    spec = EnvSpec(id="toy_envs:Counter-v0", max_episode_steps=2)
    return batch_of(spec, purpose, count)


def test_an_ending_keeps_its_last_observation_and_leaves_no_filler_step():
    envs, seen, ended = counters(Purpose.TRAINING, 1), [], []
    envs.start([0])
    observations, _, _, successors, rewards, has_ended, terminated = envs.buffers
    for _ in range(3):
        ended.append(envs.step(np.zeros(1, np.int64)))
        seen.append((successors[0, 0], observations[0, 0], rewards[0], has_ended[0]))
        assert not terminated[0]
    assert seen == [(1, 1, 1, False), (2, 0, 1, True), (1, 1, 1, False)]
    assert ended == [{}, {0: {"train/episode_return": 2, "train/episode_length": 2}}, {}]


def test_outside_training_only_seeded_copies_play_and_each_waits_at_its_ending():
    envs, actions = counters(Purpose.EVALUATION, 3), np.zeros(3, np.int64)
    envs.start([0, 1])
    assert (envs.step(actions), list(envs.unfinished())) == ({}, [0, 1])
    assert list(envs.step(actions)) == [0, 1]
    assert (envs.step(actions), envs.unfinished()) == ({}, {})
    assert envs.buffers.successors[:, 0].tolist() == [2, 2, 0]


@pytest.mark.parametrize("algorithm", ["a2c", "ppo", "sac"])
def test_training_copies_are_made_before_those_for_evaluation(algorithm):
    """What their constructors draw from a global generator depends on that order."""
    made = []

    def factory():
        made.append(Constant())
        return made[-1]

    with Trainer(quick(algorithm, {"num_envs": 2}), env_factory=factory) as trainer:
        assert trainer._scorer.copies.envs._slots[0].env is made[-1]


def test_a_copy_that_set_state_breaks_makes_a_resume_inexact_but_stops_no_job():
    class Brittle(Constant):
        is_broken = False

        def get_state(self):
            return 0

        def set_state(self, state):
            self.is_broken = True
            raise ValueError("cannot load")

        def reset(self, **options):
            assert not self.is_broken
            return super().reset(**options)

    run = Run(quick("a2c", {}, total_steps=1), env_factory=Brittle)
    assert run.trainer.inexact_reason == "set_state() failed with ValueError: cannot load"


def test_copies_are_closed_when_a_later_one_cannot_be_made():
    made = []

    def licensed():
        if len(made) == 2:
            raise RuntimeError("no licence is free")
        made.append(Constant())
        made[-1].close = Mock()
        return made[-1]

    with pytest.raises(TrainingError, match="no licence"):
        batch_of(EnvSpec(), Purpose.TRAINING, 3, licensed)
    assert [env.close.call_count for env in made] == [1, 1]


@pytest.mark.parametrize(
    ("env", "in_training", "in_evaluation"),
    [
        ({"id": "Constant", "max_episode_steps": 7}, 2, 7),
        ({"id": "Constant", "max_episode_steps": 1}, 1, 1),
        ({"id": "Constant", "max_episode_steps": 12, "frame_skip": 3}, 2, 4),
        ({"entry_point": "feature_envs:Relay"}, 2, 3),
    ],
)
def test_only_training_episodes_are_cut_short(env, in_training, in_evaluation):
    run = Run(quick("a2c", env | {"max_training_episode_steps": 2}, total_steps=64))
    assert run.last("train/episode_length") == in_training
    assert run.last("eval/length_mean") == in_evaluation


def test_each_bounded_dimension_is_scaled_and_the_others_only_clipped():
    huge = np.finfo(np.float32).max
    space = Box(np.float32([10, 0, -np.inf, -huge]), np.float32([20, np.inf, np.inf, huge]))
    decoded = ActionCodec(space).decode(np.float32([[0.5, 0.5, 0.5, 0.5], [-3, -3, -3, -3]]))
    assert decoded.tolist() == [[17.5, 0.5, 0.5, 0.5], [10, 0, -3, -3]]


def spaced(kind):
    return {"id": "Spaced", "kwargs": {"kind": kind}}


def troubled(trouble):
    return {"id": "Troubled", "kwargs": {"trouble": trouble, "at": 13}}


@pytest.mark.parametrize(
    ("algorithm", "env", "code", "words"),
    [
        ("a2c", "cartpole-v1", "unknown_env", "Did you mean CartPole-v1?"),
        ("a2c", "CartPole-v9", "unknown_env", "Did you mean CartPole-v1?"),
        ("a2c", "Pendulum-v0", "unknown_env", "Did you mean Pendulum-v1?"),
        ("a2c", "Cart Pole-v1", "unknown_env", "Did you mean CartPole-v1?"),
        ("a2c", "Qqqq-v0", "unknown_env", "my_module:Qqqq-v0"),
        ("a2c", "no_such.module:X-v0", "unknown_env", "install the module no_such.module"),
        ("a2c", "ALE/Pnog-v5", "unknown_env", "Did you mean ALE/Pong-v5?"),
        ("a2c", {"id": "Showing", "kwargs": {"shown": [0]}}, "env_error", "has shape (1,)"),
        ("a2c", {"id": "Showing", "kwargs": {"shown": ["nan", 0]}}, "env_error", "reset() of"),
        ("a2c", "NeedsMujoco", "missing_extra", 'pip install ".[mujoco]"'),
        ("a2c", {"id": "CartPole-v1", "kwargs": {"mass": 1}}, "env_error", "argument 'mass'"),
        ("sac", spaced("unbounded_actions"), "unsupported_space", "finite bounds"),
        ("a2c", spaced("text"), "unsupported_space", "observation.note is Text"),
        (
            "sac",
            spaced("multi_discrete_actions"),
            "unsupported_space",
            "[2 2]). Use a2c, a3c or ppo.",
        ),
        (
            "a2c",
            troubled("raise"),
            "env_error",
            "environment 0 failed at step 3 of its episode with",
        ),
        (
            "a2c",
            troubled("nan_reward"),
            "env_error",
            "step 3 of its episode with ValueError: the reward is NaN",
        ),
        ("a2c", troubled("nan_observation"), "env_error", "ValueError: observation holds NaN"),
    ],
)
def test_a_bad_environment_is_explained(algorithm, env, code, words):
    with pytest.raises(TrainingError) as caught:
        Run(quick(algorithm, env, total_steps=500))
    assert words in caught.value.fault.message
    assert caught.value.fault.code == code


@pytest.mark.parametrize(("hidden", "rollout_steps"), [([4096], 1), ([], 1000)])
def test_an_update_that_wide_observations_make_too_large_is_refused(
    monkeypatch, hidden, rollout_steps
):
    def start(frames):
        algorithm = {"name": "a2c", "rollout_steps": rollout_steps}
        env = {"id": "CartPole-v1", "frame_stack": frames}
        Trainer(quick(algorithm, env, network={"hidden": hidden})).close()

    monkeypatch.setattr("rlyard_core.checks.fit.memory_bytes", lambda: 10**6)
    start(frames=1)
    with pytest.raises(TrainingError, match="Make the network or the batch smaller") as caught:
        start(frames=128)
    assert caught.value.fault.code == "out_of_memory"


def test_mujoco_trains():
    pytest.importorskip("mujoco")
    run = Run(quick({"name": "sac", "batch_size": 8}, "HalfCheetah-v5", total_steps=40))
    assert run.trainer.resolved["algorithm"]["target_entropy"] == -3
    assert run.policy.action_space.contains(run.policy.predict(np.zeros(17))[0])
