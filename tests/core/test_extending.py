"""The steps that docs/architecture.md gives for a new kind of environment are enough."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rlyard_core.checks.report import check_env
from rlyard_core.envs import sources
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.envs.sources.vector import VectorSource
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.validation import check_spec
from training import Run, quick

PPO = {"name": "ppo", "rollout_steps": 8, "learning_rate": 0.02}


class Coin:
    """Pays 1 for naming its side. It has none of Gymnasium's methods but `close`."""

    observation_space, action_space = Box(-1, 1, (1,)), Discrete(2)
    rng = np.random.default_rng(0)

    def toss(self, seed):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.side = self.rng.integers(2)
        return [2 * self.side - 1]

    def close(self):
        pass


class CoinSlot(EnvSlot):
    @staticmethod
    def accepts(env):
        return isinstance(env, Coin)

    @staticmethod
    def _reset_env(env, seed):
        return env.toss(seed), {}

    def _begin(self, observation, info):
        self._writers[0](observation)

    def step(self, actions):
        self.rows.rewards[0] = self.total = float(actions[self._first] == self.env.side)
        self.length, self.rows.ended[0], self.rows.terminated[0] = 1, True, True
        return True


class Coins:
    """The same game, as a simulator that steps all of its copies at once."""

    def toss(self, seed=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.sides = self.rng.integers(2, size=8)
        return 2.0 * self.sides[:, None] - 1

    def close(self):
        pass


class CoinsSource(VectorSource):
    size, observation_space, action_space = 8, Coin.observation_space, Coin.action_space

    @staticmethod
    def accepts(env):
        return isinstance(env, Coins)

    def reset(self, seed, chosen=None):
        return self.env.toss(seed)

    def step(self, actions):
        rewards = actions == self.env.sides
        return self.env.toss(), rewards, [True] * 8, [False] * 8

    def last_observation(self, copy):
        return None


@pytest.mark.parametrize(("kind", "source"), [(Coin, CoinSlot), (Coins, CoinsSource)])
def test_a_new_kind_of_environment_is_tried_trained_and_evaluated(monkeypatch, kind, source):
    monkeypatch.setattr(sources, "SOURCES", [source, *sources.SOURCES])
    spec = quick(PPO, {"entry_point": "coins:Coin"}, total_steps=1000, evaluation={"episodes": 20})

    report = check_env(check_spec(spec), UserCode(env_factory=kind))
    run = Run(spec, env_factory=kind)

    assert (report.error, report.action_space) == (None, "Discrete(2)")
    assert run.last("eval/return_mean") == 1
    assert run.policy.evaluate(3, seed=1) == [1, 1, 1]
