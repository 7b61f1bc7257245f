"""The on-policy losses' gradients with no step after them, for learners that average theirs."""

from functools import cache, partial

import numpy as np

from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels import on_policy
from rlyard_core.accelerators.fused.kernels.on_policy import Objective
from rlyard_core.accelerators.fused.networks import NOTHING, action_rows, policy_of
from rlyard_core.accelerators.fused.updates import Updates, objective_of
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.on_policy.kernels import ActorCriticKernels, PolicyBatch
from rlyard_core.algorithms.on_policy.learner import Scheduled
from rlyard_core.algorithms.on_policy.ppo import PPOKernels
from rlyard_core.arrays import Array, Report
from rlyard_core.networks.actors import ActorCritic
from rlyard_core.networks.precision import Precision
from rlyard_schemas.metrics import Metric


class _FusedKernels(ActorCriticKernels):
    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        self._updates = cache(partial(Updates, networks, optimizers={}))

    def _gradients(
        self,
        objective: Objective,
        batch: PolicyBatch,
        entropy_coef: float,
        value_coef: float,
        old_log_probs: Array = NOTHING,
        clip_range: float = 0.0,
    ) -> Report:
        rows = len(batch.observations)
        updates = self._updates(objective, 2 ** (rows - 1).bit_length())  # So few sizes are kept.
        now, edges = Scheduled(0.0, 0.0, entropy_coef, value_coef), np.array([0, rows])
        updates.run(batch, now, np.arange(rows), edges, old_log_probs, clip_range)
        return {name: total for name, (total, _) in updates.take_totals().items()}


class FusedA2CKernels(_FusedKernels, A2CKernels):
    def gradients(self, batch: PolicyBatch, entropy_coef: float, value_coef: float) -> Report:
        objective = objective_of(True, batch.returns is not None)
        return self._gradients(objective, batch, entropy_coef, value_coef)

    def value_gradients(self, observations: Array, returns: Array, value_coef: float) -> float:
        batch = PolicyBatch(observations, NOTHING, NOTHING, returns)
        report = self._gradients(objective_of(False, True), batch, 0.0, value_coef)
        return float(report[Metric.VALUE_LOSS])


class FusedPPOKernels(_FusedKernels, PPOKernels):
    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        self._log_probs = bind(on_policy.log_probs, policy_of(networks.actor))

    def log_probs(self, batch: PolicyBatch) -> Array:
        found = np.empty(len(batch.actions), np.float32)
        self._log_probs(batch.observations, action_rows(batch.actions), found)
        return found

    def gradients(
        self,
        batch: PolicyBatch,
        old_log_probs: Array,
        clip_range: float,
        entropy_coef: float,
        value_coef: float,
    ) -> Report:
        objective = objective_of(True, batch.returns is not None, is_clipped=True)
        coefs = entropy_coef, value_coef
        return self._gradients(objective, batch, *coefs, old_log_probs, clip_range)
