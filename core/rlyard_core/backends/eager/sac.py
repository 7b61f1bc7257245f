"""The losses of SAC (Haarnoja et al., 2018), and of its discrete form (Christodoulou, 2019)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlyard_core.arrays import Array, Scalar
from rlyard_core.backends.eager.passes import Passes, Reading
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.protocols import ActorReport, CriticReport, ReplayBatch
from rlyard_core.networks.actors import SoftActorCritic, twins_of
from rlyard_core.networks.heads import CategoricalHead, SquashedGaussianHead, SquashedSdeHead
from rlyard_core.networks.reader import Reader


class _Outlook(NamedTuple):
    """What the policy can expect in each row."""

    q: Tensor  # By the lower of two critics.
    entropy: Tensor


class EagerSac(Passes):
    def __init__(self, networks: SoftActorCritic, precision: Precision) -> None:
        super().__init__(networks.actor, precision)
        self._critics, self._targets = networks.critics, networks.targets

    def critic_gradients(self, batch: ReplayBatch, alpha: Scalar, noise: Array) -> CriticReport:
        with torch.no_grad():
            policy = self._following(self._actor.reader, batch)
            features = self._following(_reader_of(self._targets), batch).features
            ahead = self._outlook(policy, self._targets, features, noise)
            soft_value = ahead.q + alpha * ahead.entropy
            targets = self.tensor(batch.rewards) + self.tensor(batch.discounts) * soft_value
        features = self.read(
            _reader_of(self._critics), batch.observations, batch.sequences
        ).features
        q = self._q_of(self._critics, features, self.tensor(batch.actions))
        loss = (q - targets).square().mean()
        self._precision.differentiate(loss, self._critics)
        return CriticReport(loss.detach(), q.detach().mean(), targets.mean())

    def actor_gradients(self, batch: ReplayBatch, alpha: Scalar, noise: Array) -> ActorReport:
        with torch.no_grad():
            features = self.read(
                _reader_of(self._critics), batch.observations, batch.sequences
            ).features
        policy = self.read(self._actor.reader, batch.observations, batch.sequences)
        here = self._outlook(policy, self._critics, features, noise)
        loss = -(here.q + alpha * here.entropy).mean()
        self._precision.differentiate(loss, self._actor)
        return ActorReport(loss.detach(), here.entropy.detach().mean(), _freedom(policy.masks))

    def _following(self, reader: Reader, batch: ReplayBatch) -> Reading:
        states = batch.sequences and self.read(reader, batch.observations, batch.sequences).states
        return self.read_next(reader, batch.successors, states)

    def _outlook(
        self, policy: Reading, critics: nn.ModuleList, features: Tensor, noise: Array
    ) -> _Outlook:
        """A continuous action is sampled, and discrete ones are summed over."""
        head, hidden = self._actor.head, self.through(self._actor.body, policy.features)
        if isinstance(head, CategoricalHead):
            log_probs = head.log_probs(hidden, policy.masks)
            probs, q = log_probs.exp(), self._outputs(critics, features).detach().amin(0)
            return _Outlook((probs * q).sum(-1), -(probs * log_probs).sum(-1))
        assert isinstance(head, SquashedGaussianHead | SquashedSdeHead)
        actions, log_probs = head.sample(hidden, self.tensor(noise))
        return _Outlook(self._q_of(critics, features, actions).min(dim=0).values, -log_probs)

    def _q_of(self, critics: nn.ModuleList, features: Tensor, actions: Tensor) -> Tensor:
        """Shape (critics, rows)."""
        if actions.ndim == 1:
            return self._outputs(critics, features).gather(-1, actions.expand(2, -1)[..., None])[
                ..., 0
            ]
        return self._outputs(critics, torch.cat([features, actions], dim=-1))[..., 0]

    def _outputs(self, critics: nn.ModuleList, inputs: Tensor) -> Tensor:
        return torch.stack(
            [each.head(self.through(each.body, inputs)) for each in twins_of(critics)]
        )


def _reader_of(critics: nn.ModuleList) -> Reader:
    return twins_of(critics)[0].reader


def _freedom(masks: Tensor | None) -> Scalar:
    if masks is None or masks.shape[1] == 1:
        return 1.0
    return masks.sum(-1).log().mean() / math.log(masks.shape[1])
