"""Collecting a rollout, with one call for each step, and estimating its advantages."""

from functools import cache
from typing import Any

import numpy as np

from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels import acting, on_policy
from rlyard_core.accelerators.fused.kernels.acting import LatestStep, RolloutBuffers
from rlyard_core.accelerators.fused.networks import NOTHING, policy_of, space
from rlyard_core.algorithms.learner import Heartbeat
from rlyard_core.algorithms.on_policy.rollout import RolloutCollector
from rlyard_core.arrays import Array
from rlyard_core.policies.normalization import Standardizer


class FusedCollector(RolloutCollector):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        runner, shape = self._runner, self._rewards.shape
        policy, codec = policy_of(runner.actor), runner.envs.spaces.actions
        size = policy.observation_size
        is_standardized = self._normalizers.observations is not None
        self._statistics = space(2, size) if is_standardized else (NOTHING, NOTHING)
        self._noise = space(*shape, policy.noise_size)
        buffers = RolloutBuffers(
            *(self._observations, self._starts, self._present, self._successors),
            *(self._rewards, self._ended, self._terminated, self._noise),
            actions=space(*shape, 1) if codec.is_index else self._actions,
            picks=self._actions if codec.is_index else np.zeros(shape, np.int64),
        )
        latest = LatestStep(**runner.buffers._asdict())
        self._act_and_store = bind(
            acting.act_and_store, policy, *self._statistics, latest, buffers
        )

    def _play(self, noise: Array, standardizer: Standardizer | None, heartbeat: Heartbeat) -> None:
        self._noise[:] = noise
        for frozen, statistic in zip(self._statistics, standardizer or (), strict=False):
            frozen[:] = statistic
        act_and_store, step = self._act_and_store, self._runner.step
        act_and_store(0)
        for t, actions in enumerate(self._actions):
            step(actions)
            heartbeat()
            act_and_store(t + 1)
            if self._has_agents:
                self._credit_late_rewards(t)


def fused_advantages(rewards: Array, *others: Any) -> Array:
    _advantages()(rewards, *others, estimates := np.empty(rewards.shape, np.float32))
    return estimates


@cache
def _advantages() -> Any:
    return bind(on_policy.advantages)
