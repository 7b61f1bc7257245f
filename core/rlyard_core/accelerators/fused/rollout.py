"""Collecting a rollout, with one call for each step, and estimating its advantages."""

import math
from typing import Any

import numpy as np

from rlyard_core.accelerators.fused.acting import UNCHANGED
from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels import acting, advantages
from rlyard_core.accelerators.fused.kernels.acting import LatestStep, RolloutBuffers
from rlyard_core.accelerators.fused.networks import network_of, policy_of, space
from rlyard_core.algorithms.learner import Heartbeat
from rlyard_core.algorithms.on_policy.advantages import AdvantageEstimator
from rlyard_core.algorithms.on_policy.rollout import Rollout, RolloutCollector
from rlyard_core.arrays import Array


class FusedCollector(RolloutCollector):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        runner, shape = self._runner, self._rewards.shape
        policy, codec = policy_of(runner.actor), runner.envs.spaces.actions
        self._noise = space(*shape, policy.noise_size)
        buffers = RolloutBuffers(
            observations=self._observations,
            acted_on=self._acted_on,
            starts=self._starts,
            present=self._present,
            successors=self._successors,
            rewards=self._rewards,
            ended=self._ended,
            terminated=self._terminated,
            noise=self._noise,
            actions=space(*shape, 1) if codec.is_index else self._actions,
            picks=self._actions if codec.is_index else np.zeros((0, 0), np.int64),
        )
        latest = LatestStep(**runner.buffers._asdict())
        statistics = self._standardizer or UNCHANGED
        self._act_and_store = bind(acting.act_and_store, policy, *statistics, latest, buffers)

    def _play(self, noise: Array, heartbeat: Heartbeat) -> None:
        self._noise[:] = noise
        act_and_store, step = self._act_and_store, self._runner.step
        act_and_store(0)
        for t, actions in enumerate(self._actions):
            if lost := step(actions):
                self._discard(t, lost)
            heartbeat()
            act_and_store(t + 1)
            if self._has_agents:
                self._credit_late_rewards(t)


class FusedEstimator(AdvantageEstimator):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        setup, settings, networks = self._setup, self._settings, self._kernels.networks
        rows = setup.spec.env.num_envs * (setup.spaces.agents or 1)
        values = space((2 * settings.rollout_steps + 1) * rows)  # Every step may be cut.
        critic = network_of(networks.critic or networks.actor)
        discounts = float(settings.gamma), float(settings.gae_lambda)
        self._estimate = bind(advantages.estimate, critic, *discounts, values)

    def _targets(
        self, rollout: Rollout, memory: Array, counted: Array | slice
    ) -> tuple[Array, Array, float | None, Array]:
        unit = self._returns.deviation() if self._returns else 1.0
        estimates, returns = (np.empty(rollout.rewards.shape, np.float32) for _ in range(2))
        share = self._estimate(
            unit if self._settings.use_critic else 0.0,
            rollout.observations.reshape(rollout.starts.size, -1),
            rollout.cut_observations,
            rollout.rewards,
            rollout.terminated,
            rollout.ended,
            rollout.present,
            estimates,
            returns,
        )
        explained = None if math.isnan(share) else share
        return estimates.ravel()[counted], returns.ravel()[counted], explained, memory
