"""The steps that docs/architecture.md gives for a new kind of environment are enough."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rlyard_core.checks.report import check_env
from rlyard_core.envs import sources
from rlyard_core.envs.batch import EnvBatch, Purpose
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.spaces import Spaces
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


class Coins(EnvBatch):
    """The same game, as a simulator that steps all of its copies at once."""

    def __init__(self, spec, code, purpose, copies, *_):
        self.spaces = Spaces(Coin.observation_space, Coin.action_space)
        self.buffers, self.purpose = StepBuffers.of(self.spaces, len(copies)), purpose

    def start(self, seeds, saved=None):
        self.rng = self.rng if seeds[0] is None else np.random.default_rng(seeds)
        self.playing = len(seeds)
        self.toss()
        return False

    def toss(self):
        self.buffers.observations[:] = self.rng.choice([-1, 1], self.buffers.observations.shape)
        self.buffers.starts[:] = True

    def step(self, actions):
        buffers = self.buffers
        buffers.rewards[:] = actions == (buffers.observations[:, 0] > 0)
        buffers.ended[:] = buffers.terminated[:] = True
        if self.purpose is Purpose.TRAINING:
            self.toss()
        returns = enumerate(buffers.rewards[: self.playing].tolist())
        return {i: {"train/episode_return": x, "train/episode_length": 1} for i, x in returns}

    def unfinished(self):
        return {}

    def close(self):
        pass


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_new_kind_of_environment_is_tried_trained_and_evaluated(monkeypatch, is_batched):
    if is_batched:
        monkeypatch.setattr("rlyard_core.envs.LocalBatch", Coins)
    else:
        monkeypatch.setattr(sources, "SOURCES", [CoinSlot, *sources.SOURCES])
    spec = quick(PPO, {"entry_point": "coins:Coin"}, total_steps=1000, evaluation={"episodes": 20})

    report = check_env(check_spec(spec), UserCode(env_factory=Coin))
    run = Run(spec, env_factory=Coin)

    assert (report.error, report.action_space) == (None, "Discrete(2)")
    assert run.last("eval/return_mean") == 1
    assert run.policy.evaluate(3, seed=1) == [1, 1, 1]
