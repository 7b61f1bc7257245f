"""The loss of A2C and A3C (Mnih et al., 2016)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from rlyard_core.arrays import Array
from rlyard_core.backends.eager.autograd import act, differentiate, tensor_maker
from rlyard_core.backends.protocols import PolicyBatch, PolicyLosses
from rlyard_core.networks.actors import ActorCritic, Critic


class EagerActorCritic:
    def __init__(self, networks: ActorCritic) -> None:
        self._networks = networks
        self._actor = networks.actor
        self._tensor = tensor_maker(networks.actor)

    @property
    def _critic(self) -> Critic:
        assert self._networks.critic is not None
        return self._networks.critic

    def act(self, observations: Array, noise: Array) -> Array:
        return act(self._actor, observations, noise)

    @torch.no_grad()
    def values(self, observations: Array) -> Array:
        values: Tensor = self._critic(self._tensor(observations))
        return values.cpu().numpy()

    def gradients(self, batch: PolicyBatch, entropy_coef: float, value_coef: float) -> PolicyLosses:
        observations = self._tensor(batch.observations)
        features = self._actor.encoder(observations)
        log_probs, entropies = self._actor.head.judge(features, self._tensor(batch.actions))
        policy_loss = -(self._tensor(batch.advantages) * log_probs).mean()
        entropy = entropies.mean()
        loss = policy_loss - entropy_coef * entropy

        trained: list[nn.Module] = [self._actor]
        value = None
        if batch.returns is not None:
            if not self._networks.shared:
                features = self._critic.encoder(observations)
            value_loss = mse_loss(self._critic.read(features), self._tensor(batch.returns))
            loss = loss + value_coef * value_loss
            trained.append(self._critic)
            value = value_loss.item()

        differentiate(loss, *trained)
        return PolicyLosses(policy_loss.item(), entropy.item(), value)

    def value_gradients(self, observations: Array, returns: Array, value_coef: float) -> float:
        loss = mse_loss(self._critic(self._tensor(observations)), self._tensor(returns))
        differentiate(value_coef * loss, self._critic)
        return loss.item()
