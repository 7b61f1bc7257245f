"""A2C on environments with a known answer."""

import numpy as np
import pytest

from rlyard_core import Trainer
from training import Run, quick, same_arrays, saved_agent, slow

PLAIN_SIGN = {"id": "Sign", "kwargs": {"centre": 0, "spread": 1}}
MANY_EPISODES = {"episodes": 40}


def learned_value(folder):
    """Of a critic with no hidden layer, on `Constant`, in units of reward."""
    agent = saved_agent(folder)
    critic = agent["optimizers"]["critic"]["weights"]
    scale = np.sqrt(agent["returns"]["variance"][0]) if agent["returns"] else 1
    return (critic["head.weight"].sum() + critic["head.bias"][0]) * scale


def train_value(folder, env, steps=8000, **options):
    algorithm = {"name": "a2c", "gamma": 0.9, "learning_rate": {"start": 0.1, "end": 0}, **options}
    env = {"id": "Constant", "num_envs": 2, **env}
    run = Run(quick(algorithm, env, network={"hidden": []}, total_steps=steps), folder=folder)
    if limit := env.get("max_episode_steps", env.get("max_training_episode_steps")):
        assert run.last("train/episode_length") == limit  # An endless episode has the same value.
    return learned_value(folder)


@pytest.mark.parametrize("options", [{}, {"normalize_returns": True}, {"critic_batch_size": 5}])
def test_a_time_limit_is_not_an_ending(tmp_path, options):
    assert train_value(tmp_path, {"max_episode_steps": 5}, **options) == pytest.approx(10, abs=0.2)


def test_nor_is_the_cut_of_a_training_episode(tmp_path):
    assert train_value(tmp_path, {"max_training_episode_steps": 5}) == pytest.approx(10, abs=0.2)


def test_terminated_wins_when_both_flags_are_set(tmp_path):
    env = {"max_episode_steps": 1, "kwargs": {"terminate_at": 1}}
    assert train_value(tmp_path, env) == pytest.approx(1, abs=0.05)


def test_return_scaling_reaches_values_that_plain_training_cannot(tmp_path):
    env = {"kwargs": {"reward": 1e4}}
    assert train_value(tmp_path, env, normalize_returns=True) == pytest.approx(1e5, rel=0.03)
    assert train_value(tmp_path, env) < 1e3


@pytest.mark.parametrize("continuous", [False, slow(True)])
@pytest.mark.parametrize(
    ("options", "shared"),
    [
        ({}, False),
        ({"optimizer": "adam", "normalize_advantage": True, "gae_lambda": 0.9}, True),
        ({"critic_batch_size": 16}, True),
        ({"use_critic": False, "rollout_steps": 8}, False),
    ],
)
def test_learns_the_best_action(options, shared, continuous):
    env = {"id": "Sign", "kwargs": {**PLAIN_SIGN["kwargs"], "continuous": continuous}}
    algorithm = {
        "name": "a2c",
        "rollout_steps": 4,
        "learning_rate": {"start": 0.01, "end": 0},
        **options,
    }
    steps = 30_000 if continuous and "use_critic" in options else 12_000 if continuous else 4000
    run = Run(
        quick(
            algorithm, env, network={"shared": shared}, total_steps=steps, evaluation=MANY_EPISODES
        )
    )
    assert run.last("eval/return_mean") > 0.9


def test_normalising_observations_finds_a_signal_that_is_lost_without():
    def score(normalize):
        env = {"id": "Sign", "kwargs": {"spread": 1}, "normalize_observations": normalize}
        algorithm = {"name": "a2c", "learning_rate": 0.01}
        return Run(quick(algorithm, env, total_steps=6000, evaluation=MANY_EPISODES)).last(
            "eval/return_mean"
        )

    assert score(normalize=True) == 1
    assert score(normalize=False) < 0.7


def test_normalising_rewards_changes_the_loss_but_not_the_reported_return():
    env = {"id": "Constant", "kwargs": {"reward": 1000, "terminate_at": 4}}
    plain = Run(quick("a2c", env, total_steps=640))
    scaled = Run(quick("a2c", env | {"normalize_rewards": True}, total_steps=640))
    assert scaled.last("loss/value") < 100 < 1e6 < plain.last("loss/value")
    assert scaled.last("train/episode_return") == scaled.last("eval/return_mean") == 4000
    assert scaled.last("train/episode_length") == 4


def test_an_entropy_bonus_keeps_the_policy_spread():
    def entropy(coefficient):
        algorithm = {"name": "a2c", "learning_rate": 0.02, "entropy_coef": coefficient}
        return Run(quick(algorithm, PLAIN_SIGN, total_steps=5000)).last("policy/entropy")

    assert entropy(0) < 0.1 < 0.6 < entropy(2)


@pytest.mark.parametrize("shared", [False, True])
def test_each_rate_moves_only_its_own_weights(tmp_path, shared):
    def weights(actor, critic):
        algorithm = {"name": "a2c", "learning_rate": actor, "critic_learning_rate": critic}
        Run(
            quick(algorithm, PLAIN_SIGN, network={"shared": shared}, total_steps=200),
            folder=tmp_path,
        )
        return {name: each["weights"] for name, each in saved_agent(tmp_path)["optimizers"].items()}

    first = weights(0, 0)

    def moved(now):
        return {name for name in now if not same_arrays(now[name], first[name])}

    assert moved(weights(0.01, 0)) == ({"actor", "shared"} if shared else {"actor"})
    assert moved(weights(0, 0.01)) == {"critic"}


def test_the_critic_takes_one_step_for_each_minibatch(tmp_path):
    algorithm = {"name": "a2c", "rollout_steps": 10, "critic_batch_size": 4}
    Run(quick(algorithm, {"id": "Constant", "num_envs": 1}, total_steps=20), folder=tmp_path)
    steps = {name: each["steps"][0] for name, each in saved_agent(tmp_path)["optimizers"].items()}
    assert steps == {"actor": 2, "critic": 6}


def test_without_a_critic_none_is_built_or_reported(tmp_path):
    run = Run(
        quick({"name": "a2c", "use_critic": False}, "Constant", total_steps=1), folder=tmp_path
    )
    assert list(saved_agent(tmp_path)["optimizers"]) == ["actor"]
    assert not [name for name in run.curves if "value" in name or "critic" in name]


def test_updates_from_a_single_sample_stay_finite():
    algorithm = {
        "name": "a2c",
        "rollout_steps": 1,
        "normalize_advantage": True,
        "normalize_returns": True,
    }
    env = {
        "id": "CartPole-v1",
        "num_envs": 1,
        "normalize_observations": True,
        "normalize_rewards": True,
    }
    run = Run(quick(algorithm, env, total_steps=300))
    assert all(np.isfinite(list(curve.values())).all() for curve in run.curves.values())


def test_schedules_count_steps_over_all_environments():
    algorithm = {
        "name": "a2c",
        "rollout_steps": 5,
        "learning_rate": {"start": 0.004, "end": 0},
        "entropy_coef": [[20, 0.5], [60, 0.1]],
    }
    env = {"id": "Constant", "num_envs": 4}
    run = Run(quick(algorithm, env, total_steps=80, metrics={"every_steps": 20}))
    rates = {20: 0.004, 40: 0.003, 60: 0.002, 80: 0.001}
    assert run.curves["schedule/learning_rate"] == pytest.approx(rates)
    assert run.curves["schedule/entropy_coef"] == pytest.approx(
        {20: 0.5, 40: 0.5, 60: 0.3, 80: 0.1}
    )


def test_estimating_advantages_twice_gives_the_same_and_moves_no_memory():
    spec = quick("a2c", "CartPole-v1", network={"recurrent": "gru"}, total_steps=1)
    with Trainer(spec) as trainer:
        trainer.train()
        learner, memory = trainer._learner, trainer._learner.runner.critic_memory.copy()
        rollout = learner._collector.collect(np.random.default_rng(0), lambda: None)
        (first, later), (second, _) = (
            learner._estimator.estimate(rollout, learner.runner.critic_memory) for _ in range(2)
        )
    assert np.array_equal(first.advantages, second.advantages)
    assert np.array_equal(learner.runner.critic_memory, memory)
    assert not np.allclose(later, memory)


@pytest.mark.parametrize("orthogonal", [True, False])
def test_layers_start_orthogonal_or_as_torch_starts_them(orthogonal):
    algorithm = {"name": "a2c", "orthogonal_init": orthogonal}
    with Trainer(quick(algorithm, "CartPole-v1", network={"hidden": [16, 16]})) as trainer:
        for optimizer in trainer._learner.arrays()["optimizers"].values():
            weight = optimizer["weights"]["body.layers.1.weight"]
            assert np.allclose(weight @ weight.T, 2 * np.eye(16), atol=1e-5) == orthogonal
            assert (np.abs(weight).max() <= 1 / 4) != orthogonal
