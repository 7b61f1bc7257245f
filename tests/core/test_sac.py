"""SAC and its replay buffer, on environments with a known answer."""

import numpy as np
import pytest
from gymnasium.spaces import Box

import toy_envs
from rlyard_core.algorithms.sac.replay.buffer import Replay
from rlyard_core.algorithms.sac.replay.sampling import Sampler
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.files import TRAINING_STATE
from rlyard_core.runtime.peers import Peers
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec.validation import check_spec
from training import Run, quick, saved_agent, slow

SPACES = Spaces(Box(-1, 1, (1,)), Box(-1, 1, (1,)))


def sac(**options):
    return {
        "name": "sac",
        "batch_size": 32,
        "learning_starts": 50,
        "learning_rate": 0.01,
        **options,
    }


def constant(**kwargs):
    return {"id": "Constant", "kwargs": {"continuous": True, **kwargs}}


@pytest.mark.parametrize(
    ("n_step", "terminate_at", "limit", "value"),
    [(1, None, 5, 10), (3, None, 5, 10), (1, 1, 1, 1)],
    ids=["a time limit is no ending", "nor in an n-step target", "terminated wins over truncated"],
)
def test_q_tends_to_the_true_value(n_step, terminate_at, limit, value):
    env = constant(terminate_at=terminate_at) | {"max_episode_steps": limit}
    run = Run(quick(sac(gamma=0.9, alpha=0, tau=0.2, n_step=n_step), env, total_steps=600))
    assert run.last("value/q_mean") == pytest.approx(value, rel=0.03)


def test_learns_the_best_action_within_odd_bounds():
    env = {
        "id": "Sign",
        "kwargs": {"continuous": True, "spread": 1},
        "normalize_observations": True,
    }
    policy = Run(quick(sac(), env, network={"hidden": [32, 32]}, total_steps=1000)).policy
    assert policy.predict([[999], [1001]])[0][:, 0] == pytest.approx([12, 18], abs=0.5)


@pytest.mark.parametrize("target", [-2.0, slow(-0.5)])
def test_a_learned_temperature_brings_entropy_to_its_target(target):
    env = {"id": "Sign", "kwargs": {"continuous": True, "centre": 0, "spread": 1}}
    run = Run(quick(sac(target_entropy=target), env, total_steps=1200))
    assert run.last("policy/entropy") == pytest.approx(target, abs=0.2)


def test_a_fixed_temperature_stays():
    run = Run(quick(sac(alpha=0.25), constant(), total_steps=300))
    assert set(run.curves["policy/temperature"].values()) == {0.25}


def test_the_temperature_goes_on_learning_after_a_load(tmp_path):
    spec = quick(sac(initial_alpha=1, actor_every=1), constant(), total_steps=400)
    before = Run(spec, folder=tmp_path, stop_at=200).last("policy/temperature")
    after = Run(spec, resume=tmp_path).curves["policy/temperature"]
    assert 0.5 > before > after[300] > after[400]


def test_targets_trail_the_critics_by_tau(tmp_path):
    def after(steps):
        Run(quick(sac(tau=0.25), constant(), total_steps=steps), folder=tmp_path)
        agent = saved_agent(tmp_path)
        return agent["optimizers"]["critic"]["weights"], agent["targets"]

    (start, first_targets), (critics, targets) = after(50), after(51)
    assert not np.array_equal(start["0.head.weight"], start["1.head.weight"])
    assert not np.array_equal(start["0.head.weight"], critics["0.head.weight"])
    for name in start:
        assert np.array_equal(first_targets[name], start[name])
        np.testing.assert_allclose(
            targets[name], 0.75 * start[name] + 0.25 * critics[name], atol=1e-7
        )


@pytest.mark.parametrize(
    ("envs", "train_every", "gradient_steps", "updates"),
    [(1, 1, 1, 60), (1, 4, 1, 15), (1, 1, 3, 180), (2, 5, 2, 12)],
)
def test_the_update_ratio(tmp_path, envs, train_every, gradient_steps, updates):
    algorithm = sac(learning_starts=40, train_every=train_every, gradient_steps=gradient_steps)
    Run(quick(algorithm, constant() | {"num_envs": envs}, total_steps=100), folder=tmp_path)
    assert saved_agent(tmp_path)["optimizers"]["critic"]["steps"] == [updates]


def test_warm_up_actions_are_stored_in_the_policys_units(tmp_path):
    algorithm = sac(warmup_hold_steps=1)
    Run(quick(algorithm, constant(low=10, high=20), total_steps=100), folder=tmp_path)
    columns = TRAINING_STATE.read(tmp_path / "state.safetensors")["learner"]["replay"]["tail"]
    stored = columns["actions"].ravel()
    np.testing.assert_allclose(np.ravel(toy_envs.SEEN[-110:-10]), 15 + 5 * stored, rtol=1e-6)
    assert stored[:50].min() < -0.8 < 0.8 < stored[:50].max()


def filled_replay(capacity, steps, ended=(), terminated=()):
    """Step t of environment e starts at 100 e + t and pays that. Only the first ever ends."""
    replay, buffers = Replay(SPACES, capacity // 2, 2, Peers()), StepBuffers.of(SPACES, 2)
    for t in range(steps):
        buffers.observations[:, 0] = buffers.rewards[:] = [t, 100 + t]
        buffers.successors[:] = buffers.observations + 0.5
        buffers.ended[0], buffers.terminated[0] = t in ended or t in terminated, t in terminated
        replay.begin_step(buffers, -buffers.observations)
        replay.end_step(buffers)
    return replay


def all_samples(replay, n_step):
    spec = check_spec(quick(sac(batch_size=500, n_step=n_step, gamma=0.5), "Any"))
    batch, _ = Sampler(replay, spec, SPACES, lambda rewards: rewards).sample(
        np.random.default_rng(0), None
    )
    assert np.array_equal(batch.actions, -batch.observations)
    rows = zip(batch.rewards, batch.successors[:, 0], batch.discounts, strict=True)
    return dict(zip(batch.observations[:, 0], rows, strict=True))


def test_n_step_targets_stop_at_endings_and_at_the_newest_step():
    samples = all_samples(filled_replay(100, steps=7, ended=[3], terminated=[5]), n_step=3)
    assert [samples[t] for t in range(7)] == [
        (0 + 1 / 2 + 2 / 4, 2.5, 0.125),
        (1 + 2 / 2 + 3 / 4, 3.5, 0.125),
        (2 + 3 / 2, 3.5, 0.25),
        (3, 3.5, 0.5),
        (4 + 5 / 2, 5.5, 0),
        (5, 5.5, 0),
        (6, 6.5, 0.5),
    ]
    assert samples[103] == (103 + 104 / 2 + 105 / 4, 105.5, 0.125)


def test_a_full_buffer_forgets_the_oldest_and_sums_across_its_seam():
    samples = all_samples(filled_replay(capacity=8, steps=6), n_step=2)
    assert sorted(samples) == [2, 3, 4, 5, 102, 103, 104, 105]
    assert samples[3] == (3 + 4 / 2, 4.5, 0.25)
    assert samples[5] == (5, 5.5, 0.5)


def test_a_run_that_ends_in_its_warm_up_says_so(caplog):
    Run(quick(sac(), constant(), total_steps=50))
    assert "Nothing will be learned" in caplog.text
