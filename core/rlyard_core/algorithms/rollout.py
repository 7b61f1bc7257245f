"""Collecting a few steps of every environment under the current policy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import Array
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.envs.normalization import Normalizers, standardized
from rlyard_core.envs.spaces import DiscreteActions


class Rollout(NamedTuple):
    """Arrays of shape (steps, environments, ...), normalised as the networks see them."""

    observations: Array  # With one more step at the end: where the rollout stopped.
    actions: Array
    rewards: Array
    terminated: Array
    ended: Array
    cut: Array  # Ended, but not terminated.
    cut_observations: Array  # The last observation of each cut episode, in the order of `cut`.


class RolloutCollector:
    def __init__(self, setup: Setup, steps: int, normalizers: Normalizers) -> None:
        self.envs = EnvBatch(setup.spec.env, setup.spaces, setup.window)
        self.shape = (steps, len(self.envs))
        self._gamma = setup.spec.algorithm.gamma
        self._normalizers = normalizers

        codec = setup.spaces.actions
        self._actions: Array = (
            np.zeros(self.shape, np.int64)
            if isinstance(codec, DiscreteActions)
            else np.zeros((*self.shape, codec.size), np.float32)
        )
        self._successors = np.zeros((*self.shape, setup.spaces.observation_size), np.float32)
        self._observations = np.zeros((steps + 1, *self._successors.shape[1:]), np.float32)
        self._rewards = np.zeros(self.shape, np.float32)
        self._terminated = np.zeros(self.shape, bool)
        self._ended = np.zeros(self.shape, bool)

    def collect(self, act: Callable[[Array, Array], Array], noise: Array) -> Rollout:
        """Observation statistics stay frozen meanwhile, so acting and learning see the same."""
        envs, standardizer = self.envs, self._normalizers.standardizer()
        for t in range(len(noise)):
            self._observations[t] = observations = standardized(envs.observations, standardizer)
            self._actions[t] = actions = act(observations, noise[t])
            envs.step(actions)
            self._successors[t] = envs.successors
            self._rewards[t] = envs.rewards
            self._terminated[t] = envs.terminated
            self._ended[t] = envs.ended
        self._observations[-1] = standardized(envs.observations, standardizer)

        self._normalizers.observe(
            self._successors, self._rewards, self._ended, envs.reward_sums, self._gamma
        )
        cut = self._ended ^ self._terminated
        return Rollout(
            self._observations,
            self._actions,
            self._normalizers.scale_rewards(self._rewards),
            self._terminated,
            self._ended,
            cut,
            standardized(self._successors[cut], standardizer),
        )
