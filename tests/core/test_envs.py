import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

from rlyard_core import TrainingError
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.envs.factory import inspect_env
from rlyard_core.envs.spaces import BoxActions
from rlyard_core.window import Window
from rlyard_schemas.spec.job import EnvSpec
from training import Run, quick


def test_an_ending_keeps_its_last_observation_and_leaves_no_filler_step():
    spec, window = EnvSpec(id="toy_envs:Counter-v0", max_episode_steps=2), Window()
    envs = EnvBatch(spec, inspect_env(spec), window)
    envs.start([0])
    seen = []
    for _ in range(3):
        envs.step(np.zeros(1, np.int64))
        seen.append(
            (envs.successors[0, 0], envs.observations[0, 0], envs.rewards[0], envs.ended[0])
        )
        assert not envs.terminated[0]
    assert seen == [(1, 1, 1, False), (2, 0, 1, True), (1, 1, 1, False)]
    assert window.close() == {"train/episode_return": 2, "train/episode_length": 2}


def test_each_bounded_dimension_is_scaled_and_the_others_only_clipped():
    huge = np.finfo(np.float32).max
    space = Box(np.float32([10, 0, -np.inf, -huge]), np.float32([20, np.inf, np.inf, huge]))
    decoded = BoxActions(space).decode(np.float32([[0.5, 0.5, 0.5, 0.5], [-3, -3, -3, -3]]))
    assert decoded.tolist() == [[17.5, 0.5, 0.5, 0.5], [10, 0, -3, -3]]


@given(
    st.sampled_from([(), (1,), (2, 3)]),
    st.sampled_from([np.float16, np.float32, np.float64, np.int32, np.uint8]),
    st.floats(0, 100),
    st.floats(0, 100),
    st.floats(-5, 5),
)
def test_an_environment_gets_only_members_of_its_action_space(shape, dtype, low, width, action):
    space = Box(np.full(shape, low, dtype), np.full(shape, low + width, dtype), shape, dtype)
    codec = BoxActions(space)
    [decoded] = codec.split(np.full((1, codec.size), action, np.float32))
    assert isinstance(decoded, np.ndarray)
    assert space.contains(decoded)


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
        ("a2c", "ALE/Pong-v5", "unknown_env", "Atari"),
        ("a2c", {"id": "Showing", "kwargs": {"shown": [0]}}, "env_error", "has shape (1,)"),
        ("a2c", {"id": "Showing", "kwargs": {"shown": ["nan", 0]}}, "env_error", "reset() of"),
        ("a2c", "NeedsMujoco", "missing_extra", 'pip install ".[mujoco]"'),
        ("a2c", {"id": "CartPole-v1", "kwargs": {"mass": 1}}, "env_error", "argument 'mass'"),
        ("sac", "CartPole-v1", "unsupported_space", "has Discrete(2). Use a2c or a3c."),
        ("sac", spaced("unbounded_actions"), "unsupported_space", "finite bounds"),
        ("a2c", spaced("dict_observations"), "unsupported_space", "FlattenObservation"),
        ("a2c", spaced("images"), "unsupported_space", "images of shape (8, 8, 3)"),
        ("a2c", spaced("multi_discrete_actions"), "unsupported_space", "is MultiDiscrete"),
        ("a2c", troubled("raise"), "env_error", "step() of environment 0 failed with ValueError"),
        ("a2c", troubled("nan_reward"), "env_error", "reward of environment 0 holds NaN"),
        ("a2c", troubled("nan_observation"), "env_error", "observation of environment 0 holds NaN"),
    ],
)
def test_a_bad_environment_is_explained(algorithm, env, code, words):
    with pytest.raises(TrainingError) as caught:
        Run(quick(algorithm, env, total_steps=500))
    assert words in caught.value.fault.message
    assert caught.value.fault.code == code


def test_mujoco_trains():
    pytest.importorskip("mujoco")
    run = Run(quick({"name": "sac", "batch_size": 8}, "HalfCheetah-v5", total_steps=40))
    assert run.trainer.resolved["algorithm"]["target_entropy"] == -6
    assert run.policy.action_space.contains(run.policy.predict(np.zeros(17))[0])
