import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

from rlyard_core.maths.returns import advantages
from rlyard_core.maths.statistics import RunningMoments, explained_variance, standardize
from rlyard_core.policies.normalization import Normalizers
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_schemas.spec.job import EnvSpec


def column(*values, dtype=np.float32):
    return np.array(values, dtype)[:, None]


NEVER = column(0, 0, 0, dtype=bool)
MIDDLE = column(0, 1, 0, dtype=bool)


@pytest.mark.parametrize(
    ("terminated", "ended", "returns"),
    [
        pytest.param(NEVER, NEVER, [31.87, 34.3, 37], id="the last bootstraps from the next state"),
        pytest.param(MIDDLE, MIDDLE, [1.9, 1, 37], id="nothing follows a termination"),
        pytest.param(
            NEVER, MIDDLE, [26.2, 28, 37], id="a time limit bootstraps, and ends the trace"
        ),
    ],
)
def test_n_step_returns(terminated, ended, returns):
    values, next_values = column(10, 20, 30), column(20, 30, 40)
    found = advantages(column(1, 1, 1), values, next_values, terminated, ended, 0.9, 1.0) + values
    assert found[:, 0] == pytest.approx(returns)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 4), st.floats(0, 1), st.floats(0, 1))
def test_gae_equals_its_definition_in_each_environment_apart(seed, steps, envs, gamma, trace):
    rng = np.random.default_rng(seed)
    rewards, values, next_values = rng.normal(size=(3, steps, envs)).astype(np.float32)
    ended = rng.random((steps, envs)) < 0.3
    terminated = ended & (rng.random((steps, envs)) < 0.5)

    expected = np.zeros((steps, envs))
    for start, env in np.ndindex(steps, envs):
        for t in range(start, steps):
            future = 0 if terminated[t, env] else gamma * next_values[t, env]
            delta = rewards[t, env] + future - values[t, env]
            expected[start, env] += (gamma * trace) ** (t - start) * delta
            if ended[t, env]:
                break

    found = advantages(rewards, values, next_values, terminated, ended, gamma, trace)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_standardising():
    assert standardize(np.float32([1, 2, 3])) == pytest.approx([-1, 0, 1])
    assert standardize(np.float32([5, 5])) == pytest.approx([0, 0])


def test_one_sample_is_not_nan():
    assert standardize(np.float32([3])) == [3]
    assert explained_variance(np.float32([1]), np.float32([3])) is None
    moments = RunningMoments(1)
    moments.update(np.float32([[3]]))
    assert moments.deviation() == 0


def test_explained_variance():
    targets = np.float32([0, 2, 4])
    assert explained_variance(targets * 0 + 7, targets) == 1
    assert explained_variance(targets / 2, targets) == 0.75


@given(st.lists(st.integers(1, 20), min_size=1, max_size=6))
def test_running_moments_equal_those_of_all_samples(sizes):
    rng = np.random.default_rng(0)
    batches = [rng.normal(1000, 2, (size, 3)) for size in sizes]
    moments = RunningMoments(3)
    for batch in batches:
        moments.update(batch)
    np.testing.assert_allclose(moments.mean, np.concatenate(batches).mean(0))
    np.testing.assert_allclose(moments.variance, np.concatenate(batches).var(0), atol=1e-7)


def test_rewards_are_scaled_by_the_deviation_of_their_discounted_sums():
    normalizers = Normalizers(
        EnvSpec(id="Any", normalize_rewards=True), ObservationCodec(Box(0, 1, (1,)))
    )
    sums = np.array([8.0])
    normalizers.reward_sums.update(
        normalizers.discounted_sums(column(2, 2, 2), MIDDLE, sums, 0.5).reshape(-1, 1)
    )
    scaled = normalizers.scale_rewards(np.float32([2, 1000]))
    assert scaled == pytest.approx([2 / np.std([10, 7, 2]), 10], rel=1e-3)
    assert sums == [1.0]
