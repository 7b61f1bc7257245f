"""The loss of A2C and A3C (Mnih et al., 2016)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from rlyard_core.arrays import Array, Scalar
from rlyard_core.backends.eager.passes import Passes, Reading
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.protocols import PolicyBatch, PolicyLosses, Sequences
from rlyard_core.networks.actors import Actor, ActorCritic, Critic


class EagerActorCritic(Passes):
    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks.actor, precision)
        self._networks = networks

    @property
    def _critic(self) -> Critic:
        assert self._networks.critic is not None
        return self._networks.critic

    def values(self, observations: Array) -> Array:
        return self.values_after(observations, None)[0]

    @torch.no_grad()
    def values_after(
        self, observations: Array, past: Sequences | None
    ) -> tuple[Array, Array | None]:
        """Each row's value, and with a memory its state after that row."""
        features, _, states = self._features(self._critic, observations, past)
        return self._value(features).cpu().numpy(), None if states is None else states.cpu().numpy()

    def gradients(
        self, batch: PolicyBatch, entropy_coef: Scalar, value_coef: Scalar
    ) -> PolicyLosses:
        actors, critics = batch.sequences or (None, None)
        features, masks, _ = self._features(self._actor, batch.observations, actors)
        log_probs, entropies = self._actor.head.judge(features, self.tensor(batch.actions), masks)
        policy_loss = -(self.tensor(batch.advantages) * log_probs).mean()
        entropy = entropies.mean()
        loss = policy_loss - entropy_coef * entropy

        trained: list[nn.Module] = [self._actor]
        value = None
        if batch.returns is not None:
            if not self._networks.shared:
                features = self._features(self._critic, batch.observations, critics)[0]
            value_loss = mse_loss(self._value(features), self.tensor(batch.returns))
            loss = loss + value_coef * value_loss
            trained.append(self._critic)
            value = value_loss.detach()

        self._precision.differentiate(loss, *trained)
        return PolicyLosses(policy_loss.detach(), entropy.detach(), value)

    def value_gradients(self, observations: Array, returns: Array, value_coef: Scalar) -> Tensor:
        features = self._features(self._critic, observations, None)[0]
        loss = mse_loss(self._value(features), self.tensor(returns))
        self._precision.differentiate(value_coef * loss, self._critic)
        return loss.detach()

    def _features(
        self, network: Actor | Critic, observations: Array, past: Sequences | None
    ) -> Reading:
        reading = self.read(network.reader, observations, past)
        return reading._replace(features=self.through(network.body, reading.features))

    def _value(self, features: Tensor) -> Tensor:
        return torch.squeeze(self._critic.head(features), -1)
