"""Learning from the forward passes that acting has already made."""

import numpy as np
import torch

from rlyard_core.accelerators.feature_reuse.pooling import PooledLinears
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.on_policy.kernels import PolicyBatch
from rlyard_core.arrays import Array, Report, Scalar
from rlyard_core.networks.actors import Actor, ActorCritic, Critic
from rlyard_core.networks.passes import Features, Sequences
from rlyard_core.networks.precision import Precision


class FeatureReusingA2C(A2CKernels):
    """Keeps the features that `act` computes, with their autograd graph.

    They stand in only for the very observations that they came from, and are dropped by the first
    gradient, since the weights then move. Any other batch is computed afresh.
    """

    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        self._acted: list[tuple[Array, Features]] = []
        self._linears = PooledLinears()

    def act(self, observations: Array, noise: Array) -> Array:
        found = self._compute(self.actor, observations)
        self._acted.append((observations.copy(), found))
        with torch.no_grad():
            actions = self.actor.head.act(found.features, self.tensor(noise), found.masks)
        return actions.cpu().numpy()

    def gradients(self, batch: PolicyBatch, entropy_coef: Scalar, value_coef: Scalar) -> Report:
        report = super().gradients(batch, entropy_coef, value_coef)
        self._forget()
        return report

    def value_gradients(self, observations: Array, returns: Array, value_coef: Scalar) -> Scalar:
        loss = super().value_gradients(observations, returns, value_coef)
        self._forget()
        return loss

    def _features(
        self, network: Actor | Critic, observations: Array, past: Sequences | None
    ) -> Features:
        parts, rest = [], observations
        for acted_on, found in self._acted:
            if not np.array_equal(rest[: len(acted_on)], acted_on):
                break
            parts.append(found)
            rest = rest[len(acted_on) :]
        if len(rest):
            parts.append(self._compute(network, rest))
        masks = [each.masks for each in parts if each.masks is not None]
        features = torch.cat([each.features for each in parts])
        return Features(features, torch.cat(masks) if masks else None, None)

    def _compute(self, network: Actor | Critic, observations: Array) -> Features:
        with self._linears:
            return super()._features(network, observations, None)

    def _forget(self) -> None:
        self._acted, self._linears = [], PooledLinears()
