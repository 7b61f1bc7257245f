"""The forward and backward passes that the on-policy losses share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from rlyard_core.arrays import Array, Report, Scalar
from rlyard_core.maths.losses import actor_critic_loss
from rlyard_core.networks.actors import Actor, ActorCritic, Critic
from rlyard_core.networks.passes import Features, ForwardPasses, Sequences
from rlyard_core.networks.precision import Precision
from rlyard_schemas.metrics import Metric


class PolicyBatch(NamedTuple):
    observations: Array
    actions: Array
    advantages: Array
    returns: Array | None  # None leaves the critic out of the loss.
    sequences: tuple[Sequences, Sequences] | None = None  # The actor's and the critic's.


class Prediction(NamedTuple):
    """What the networks make of a batch."""

    log_probs: Tensor  # Of each action that was taken.
    entropy: Tensor  # The mean.
    value_loss: Tensor | None  # The mean squared error.


class ActorCriticKernels(ForwardPasses):
    """Each algorithm adds `gradients`: `predict`, then its policy loss, then `backward`."""

    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks.actor, precision)
        self.networks = networks

    @torch.no_grad()
    def values(self, observations: Array) -> Array:
        return self._value(self._features(self._critic, observations, None).features).cpu().numpy()

    @torch.no_grad()
    def recurrent_values(self, observations: Array, past: Sequences) -> tuple[Array, Array]:
        """Each row's value, and the memory's state after that row."""
        features, _, states = self._features(self._critic, observations, past)
        assert states is not None
        return self._value(features).cpu().numpy(), states.cpu().numpy()

    def predict(self, batch: PolicyBatch) -> Prediction:
        actors, critics = batch.sequences or (None, None)
        features, masks, _ = self._features(self.actor, batch.observations, actors)
        log_probs, entropies = self.actor.head.evaluate(features, self.tensor(batch.actions), masks)
        if batch.returns is None:
            return Prediction(log_probs, entropies.mean(), None)
        if not self.networks.shared:
            features = self._features(self._critic, batch.observations, critics).features
        value_loss = mse_loss(self._value(features), self.tensor(batch.returns))
        return Prediction(log_probs, entropies.mean(), value_loss)

    def backward(
        self, policy_loss: Tensor, prediction: Prediction, entropy_coef: Scalar, value_coef: Scalar
    ) -> Report:
        """Overwrite the gradients with those of the whole loss, and report its terms."""
        _, entropy, value_loss = prediction
        trained: list[nn.Module] = [self.actor]
        report: Report = {
            Metric.POLICY_LOSS: policy_loss.detach(),
            Metric.ENTROPY: entropy.detach(),
        }
        if value_loss is not None:
            trained.append(self._critic)
            report[Metric.VALUE_LOSS] = value_loss.detach()
        loss = actor_critic_loss(policy_loss, entropy, value_loss, entropy_coef, value_coef)
        self._precision.differentiate(loss, *trained)
        return report

    @property
    def _critic(self) -> Critic:
        assert self.networks.critic is not None
        return self.networks.critic

    def _features(
        self, network: Actor | Critic, observations: Array, past: Sequences | None
    ) -> Features:
        found = self.extract(network.reader, observations, past)
        return found._replace(features=self.through(network.body, found.features))

    def _value(self, features: Tensor) -> Tensor:
        return torch.squeeze(self._critic.head(features), -1)
