"""The losses of SAC (Haarnoja et al., 2018, "Soft Actor-Critic Algorithms and Applications")."""

import torch
from torch import Tensor, nn

from rlyard_core.arrays import Array
from rlyard_core.backends.eager.autograd import act, differentiate, tensor_maker
from rlyard_core.backends.protocols import ActorReport, CriticReport, ReplayBatch
from rlyard_core.networks.actors import SoftActorCritic


class EagerSac:
    def __init__(self, networks: SoftActorCritic) -> None:
        self._actor = networks.actor
        self._tensor = tensor_maker(networks.actor)
        self._critics = networks.critics
        self._targets = networks.targets

    def act(self, observations: Array, noise: Array) -> Array:
        return act(self._actor, observations, noise)

    def critic_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> CriticReport:
        observations, actions, rewards, successors, discounts = map(self._tensor, batch)
        with torch.no_grad():
            next_actions, log_probs = self._sample(successors, noise)
            next_q = _q_values(self._targets, successors, next_actions).min(dim=0).values
            targets = rewards + discounts * (next_q - alpha * log_probs)
        q = _q_values(self._critics, observations, actions)
        loss = (q - targets).square().mean()
        differentiate(loss, self._critics)
        return CriticReport(loss.item(), q.mean().item(), targets.mean().item())

    def actor_gradients(self, observations: Array, alpha: float, noise: Array) -> ActorReport:
        states = self._tensor(observations)
        actions, log_probs = self._sample(states, noise)
        q = _q_values(self._critics, states, actions).min(dim=0).values
        loss = (alpha * log_probs - q).mean()
        differentiate(loss, self._actor)
        return ActorReport(loss.item(), -log_probs.mean().item())

    def _sample(self, observations: Tensor, noise: Array) -> tuple[Tensor, Tensor]:
        return self._actor.head.sample(self._actor.encoder(observations), self._tensor(noise))


def _q_values(critics: nn.ModuleList, observations: Tensor, actions: Tensor) -> Tensor:
    """Shape (critics, rows)."""
    inputs = torch.cat([observations, actions], dim=-1)
    return torch.stack([critic(inputs) for critic in critics])
