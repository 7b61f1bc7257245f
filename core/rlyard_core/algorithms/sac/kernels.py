"""The losses of SAC (Haarnoja et al., 2018), and of its discrete form (Christodoulou, 2019)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlyard_core.algorithms.sac.replay.sampling import ReplayBatch
from rlyard_core.arrays import Array, Scalar
from rlyard_core.maths.losses import soft_value, td_target, twin_q_loss
from rlyard_core.networks.actors import SoftActorCritic, twins_of
from rlyard_core.networks.extractor import FeatureExtractor
from rlyard_core.networks.heads import CategoricalHead, SquashedGaussianHead, SquashedSdeHead
from rlyard_core.networks.passes import Features, ForwardPasses
from rlyard_core.networks.precision import Precision


class CriticReport(NamedTuple):
    loss: Scalar
    q_mean: Scalar
    target_mean: Scalar


class ActorReport(NamedTuple):
    loss: Scalar
    entropy: Scalar
    entropy_share: Scalar = 1.0  # The most entropy that the masks allow, over that without them.


class _Expected(NamedTuple):
    """What the policy can expect in each row."""

    q: Tensor  # By the lower of two critics.
    entropy: Tensor


class SacKernels(ForwardPasses):
    """Each method overwrites the gradients of the network that it is named for."""

    def __init__(self, networks: SoftActorCritic, precision: Precision) -> None:
        super().__init__(networks.actor, precision)
        self._critics, self._targets = networks.critics, networks.targets

    def critic_gradients(self, batch: ReplayBatch, alpha: Scalar, noise: Array) -> CriticReport:
        """Of (Q_i(s, a) - y)^2, with y = r + discount (min_i target_i(s', a') + alpha H')."""
        with torch.no_grad():
            policy = self._successor_features(self.actor.reader, batch)
            features = self._successor_features(_extractor_of(self._targets), batch).features
            next_values = soft_value(*self._expected(policy, self._targets, features, noise), alpha)
            targets = td_target(
                self.tensor(batch.rewards), self.tensor(batch.discounts), next_values
            )
        q = self._q_of(self._critics, self._critic_features(batch), self.tensor(batch.actions))
        loss = twin_q_loss(q, targets)
        self._precision.differentiate(loss, self._critics)
        return CriticReport(loss.detach(), q.detach().mean(), targets.mean())

    def actor_gradients(self, batch: ReplayBatch, alpha: Scalar, noise: Array) -> ActorReport:
        """Of -(min_i Q_i(s, a) + alpha H), with a drawn by `noise`."""
        with torch.no_grad():
            features = self._critic_features(batch)
        policy = self.extract(self.actor.reader, batch.observations, batch.sequences)
        q, entropy = self._expected(policy, self._critics, features, noise)
        loss = -soft_value(q, entropy, alpha).mean()
        self._precision.differentiate(loss, self.actor)
        return ActorReport(loss.detach(), entropy.detach().mean(), _entropy_share(policy.masks))

    def _critic_features(self, batch: ReplayBatch) -> Tensor:
        extractor = _extractor_of(self._critics)
        return self.extract(extractor, batch.observations, batch.sequences).features

    def _successor_features(self, extractor: FeatureExtractor, batch: ReplayBatch) -> Features:
        past = batch.sequences
        states = self.extract(extractor, batch.observations, past).states if past else None
        return self.extract_next(extractor, batch.successors, states)

    def _expected(
        self, policy: Features, critics: nn.ModuleList, features: Tensor, noise: Array
    ) -> _Expected:
        """A continuous action is sampled, and discrete ones are summed over."""
        head, hidden = self.actor.head, self.through(self.actor.body, policy.features)
        if isinstance(head, CategoricalHead):
            log_probs = head.log_probs(hidden, policy.masks)
            probs, q = log_probs.exp(), self._outputs(critics, features).detach().amin(0)
            return _Expected((probs * q).sum(-1), -(probs * log_probs).sum(-1))
        assert isinstance(head, SquashedGaussianHead | SquashedSdeHead)
        actions, log_probs = head.sample(hidden, self.tensor(noise))
        return _Expected(self._q_of(critics, features, actions).min(dim=0).values, -log_probs)

    def _q_of(self, critics: nn.ModuleList, features: Tensor, actions: Tensor) -> Tensor:
        """Shape (critics, rows)."""
        if actions.ndim == 1:
            taken = actions.expand(2, -1)[..., None]
            return self._outputs(critics, features).gather(-1, taken)[..., 0]
        return self._outputs(critics, torch.cat([features, actions], dim=-1))[..., 0]

    def _outputs(self, critics: nn.ModuleList, inputs: Tensor) -> Tensor:
        return torch.stack(
            [each.head(self.through(each.body, inputs)) for each in twins_of(critics)]
        )


def _extractor_of(critics: nn.ModuleList) -> FeatureExtractor:
    return twins_of(critics)[0].reader


def _entropy_share(masks: Tensor | None) -> Scalar:
    if masks is None or masks.shape[1] == 1:
        return 1.0
    return masks.sum(-1).log().mean() / math.log(masks.shape[1])
