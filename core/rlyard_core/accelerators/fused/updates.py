"""Calling the kernel that makes a round of on-policy updates."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels import on_policy
from rlyard_core.accelerators.fused.kernels.on_policy import Objective, Samples, Trainee
from rlyard_core.accelerators.fused.networks import (
    NOTHING,
    action_rows,
    network_of,
    policy_of,
    space,
)
from rlyard_core.accelerators.fused.optimizer import NO_STEP, state_of
from rlyard_core.algorithms.on_policy.kernels import PolicyBatch
from rlyard_core.algorithms.on_policy.learner import Scheduled
from rlyard_core.algorithms.optimizer import Optimizer
from rlyard_core.arrays import Array
from rlyard_core.networks.actors import ActorCritic
from rlyard_core.window import Totals
from rlyard_schemas.metrics import Metric

_GROUPS = ("actor", "shared", "critic")
_METRICS = (  # In the order of the kernel's totals.
    *(Metric.POLICY_LOSS, Metric.ENTROPY, Metric.KL, Metric.CLIP_FRACTION, Metric.VALUE_LOSS),
    *(Metric.ACTOR_GRADIENT_NORM, Metric.SHARED_GRADIENT_NORM, Metric.CRITIC_GRADIENT_NORM),
)


def objective_of(
    trains_policy: bool,
    trains_value: bool,
    *,
    is_clipped: bool = False,
    standardizes: bool = False,
    max_grad_norm: float | None = None,
    max_kl: float | None = None,
) -> Objective:
    limits = (math.inf if each is None else float(each) for each in (max_grad_norm, max_kl))
    return Objective(trains_policy, trains_value, is_clipped, standardizes, *limits)


class Updates:
    """Descends one objective, in minibatches of up to `rows`.

    Only the named optimisers take steps. With none, it leaves the last minibatch's gradients.
    """

    def __init__(
        self,
        networks: ActorCritic,
        objective: Objective,
        rows: int,
        optimizers: Mapping[str, Optimizer],
    ) -> None:
        policy = policy_of(networks.actor, rows)
        first, second, third = (
            state_of(optimizers[name]) if name in optimizers else NO_STEP for name in _GROUPS
        )
        shown = space(rows, policy.observation_size)
        taken = space(rows, networks.actor.head.action_width)
        self._objective, self._totals = objective, np.zeros((len(_METRICS), 2))
        trainee = Trainee(
            policy,
            network_of(networks.critic, rows) if networks.critic else policy.network,
            networks.shared,
            (first, second, third),
            Samples(shown, taken, *space(3, rows)),
            self._totals,
        )
        self._learn: Callable[..., bool] = bind(on_policy.learn, trainee, objective)

    def run(
        self,
        batch: PolicyBatch,
        now: Scheduled,
        order: Array,
        edges: Array,
        old_log_probs: Array = NOTHING,
        clip_range: float = 0.0,
    ) -> bool:
        """Each minibatch is the part of `order` between two edges. False if the KL stopped it."""
        return self._learn(
            batch.observations,
            action_rows(batch.actions),
            batch.advantages if self._objective.trains_policy else NOTHING,
            batch.returns if self._objective.trains_value else NOTHING,
            old_log_probs,
            order,
            edges,
            clip_range,
            now.entropy_coef,
            now.value_coef,
            now.learning_rate,
            now.critic_learning_rate,
        )

    def take_totals(self) -> Totals:
        """The sum and the count of what has been measured since they were last taken."""
        rows = zip(_METRICS, self._totals.tolist(), strict=True)
        self._totals.fill(0)
        return {name: (total, int(count)) for name, (total, count) in rows if count}
