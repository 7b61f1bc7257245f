"""A2C and PPO, with one call for each round of updates."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlyard_core.accelerators.fused.updates import Updates, objective_of
from rlyard_core.algorithms.learner import Heartbeat
from rlyard_core.algorithms.on_policy.a2c import A2C
from rlyard_core.algorithms.on_policy.kernels import PolicyBatch
from rlyard_core.algorithms.on_policy.learner import OnPolicyLearner, Scheduled
from rlyard_core.algorithms.on_policy.ppo import KL_MARGIN, PPO
from rlyard_core.algorithms.optimizer import check_losses
from rlyard_core.arrays import Array
from rlyard_schemas.metrics import Metric

_WORK_PER_CALL = 2**32  # Samples times weights: about a second, so that heartbeats go on.


class _FusedLearner(OnPolicyLearner[Any]):
    @property
    def _rollout_size(self) -> int:
        setup = self._setup
        return self._settings.rollout_steps * setup.spec.env.num_envs * (setup.spaces.agents or 1)

    def _updates_of(self, policy: bool, value: bool, rows: int, **options: Any) -> Updates:
        settings = self._settings
        objective = objective_of(
            policy,
            value,
            standardizes=policy and settings.normalize_advantage,
            max_grad_norm=settings.max_grad_norm,
            **options,
        )
        is_trained = {"actor": policy, "shared": True, "critic": value}
        optimizers = {name: each for name, each in self._optimizers.items() if is_trained[name]}
        return Updates(self._kernels.networks, objective, min(rows, self._rollout_size), optimizers)

    def _record_totals(self, updates: Updates, now: Scheduled) -> None:
        totals = updates.take_totals()
        check_losses([total for total, _ in totals.values()])
        if Metric.ENTROPY in totals:
            entropy, count = totals.pop(Metric.ENTROPY)
            self._record_metrics({Metric.ENTROPY: entropy / count}, now, count)
        self._setup.window.merge(totals)


class FusedA2C(_FusedLearner, A2C):
    def _prepare(self) -> None:
        super()._prepare()
        is_joint = self._settings.use_critic and not self._critic_batch
        self._joint = self._updates_of(True, is_joint, self._rollout_size)
        self._in_order = np.arange(self._rollout_size)
        if self._critic_batch:
            self._critic = self._updates_of(False, True, self._critic_batch)

    def _learn(
        self, batch: PolicyBatch, rng: np.random.Generator, step: int, heartbeat: Heartbeat
    ) -> None:
        now, rows = self._scheduled(step), len(batch.actions)
        self._joint.run(batch, now, self._in_order, np.array((0, rows)))
        self._record_totals(self._joint, now)
        if size := self._critic_batch:
            edges = np.array((*range(0, rows, size), rows))
            self._critic.run(batch, now, rng.permutation(rows), edges)
            self._record_totals(self._critic, now)


class FusedPPO(_FusedLearner, PPO):
    def _prepare(self) -> None:
        settings = self._settings
        max_kl = settings.target_kl and KL_MARGIN * settings.target_kl
        self._updates = self._updates_of(
            True, settings.use_critic, settings.batch_size, is_clipped=True, max_kl=max_kl
        )
        self._weight_count = sum(len(each.weights) for each in self._optimizers.values())

    def _epoch(
        self,
        batch: PolicyBatch,
        old_log_probs: Array,
        clip_range: float,
        now: Scheduled,
        shuffling: np.random.Generator,
        heartbeat: Heartbeat,
    ) -> bool:
        order = shuffling.permutation(len(batch.actions))
        for edges in self._edges(len(order)):
            went_on = self._updates.run(batch, now, order, edges, old_log_probs, clip_range)
            self._record_totals(self._updates, now)
            if not went_on:
                return False
            heartbeat()
        return True

    def _edges(self, samples: int) -> Iterator[Array]:
        """Of the definition's even minibatches, for as many at a time as one call should take."""
        count = math.ceil(samples / self._settings.batch_size)
        size, larger = divmod(samples, count)
        places = np.arange(count + 1)
        edges = places * size + np.minimum(places, larger)
        at_once = max(_WORK_PER_CALL // (size * self._weight_count), 1)
        return (edges[first : first + at_once + 1] for first in range(0, count, at_once))
