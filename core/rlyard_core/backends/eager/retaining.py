"""A2C with a shared CNN, in one forward pass for each observation instead of three."""

import torch
from torch import Tensor

from rlyard_core.arrays import Array, Scalar
from rlyard_core.backends.eager.actor_critic import EagerActorCritic
from rlyard_core.backends.eager.passes import Reading
from rlyard_core.backends.eager.pooling import PooledLinears
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.protocols import PolicyBatch, PolicyLosses, Sequences
from rlyard_core.networks.actors import Actor, ActorCritic, Critic


class RetainingActorCritic(EagerActorCritic):
    """Keeps what `act` computes, with its autograd graph, until `gradients` has used it.

    Meanwhile every batch must begin with the observations that were acted on, in their order.
    """

    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        self._retained: list[Reading] = []
        self._linears = PooledLinears()

    def act(self, observations: Array, noise: Array) -> Array:
        self._retained.append(reading := self._compute(self._actor, observations))
        with torch.no_grad():
            return (
                self._actor.head.act(reading.features, self.tensor(noise), reading.masks)
                .cpu()
                .numpy()
            )

    def gradients(
        self, batch: PolicyBatch, entropy_coef: Scalar, value_coef: Scalar
    ) -> PolicyLosses:
        losses = super().gradients(batch, entropy_coef, value_coef)
        self._retained.clear()
        self._linears = PooledLinears()
        return losses

    def _features(
        self, network: Actor | Critic, observations: Array, past: Sequences | None
    ) -> Reading:
        readings = list(self._retained)
        if len(rest := observations[sum(len(each.features) for each in readings) :]):
            readings.append(self._compute(network, rest))
        masks: list[Tensor] = [each.masks for each in readings if each.masks is not None]
        return Reading(
            torch.cat([each.features for each in readings]),
            torch.cat(masks) if masks else None,
            None,
        )

    def _compute(self, network: Actor | Critic, observations: Array) -> Reading:
        with self._linears:
            return super()._features(network, observations, None)
