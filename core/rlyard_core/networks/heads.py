"""The last layer of an actor: from features to a distribution over actions.

Sampling takes its noise as an argument, so every back end acts alike on one random stream.
"""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import log_softmax

from rlyard_core.arrays import Array
from rlyard_core.maths.distributions import categorical, gaussian, masked, squashed_gaussian
from rlyard_core.networks.mlp import linear
from rlyard_core.spaces.actions import ActionCodec

LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0


class Head(nn.Module):
    """Noise has a normal draw for each continuous dimension, then a Gumbel draw for each option."""

    name: ClassVar[str]

    def __init__(self, features: int, actions: ActionCodec, log_std: float = 0.0) -> None:
        super().__init__()
        self.continuous, self.choices = actions.continuous, actions.choices
        self.action_width = actions.width
        self.noise_size = self.continuous + sum(self.choices)
        self._build(features, log_std)

    def noise(self, rng: np.random.Generator, *rows: int) -> Array:
        if not self.choices:
            return rng.standard_normal((*rows, self.noise_size), np.float32)
        noise = rng.gumbel(size=(*rows, self.noise_size)).astype(np.float32)
        if self.continuous:
            noise[..., : self.continuous] = rng.standard_normal((*rows, self.continuous))
        return noise

    def noise_from_normal(self, draws: Tensor) -> Tensor:
        uniform = (0.5 + 0.5 * torch.erf(draws / math.sqrt(2))).clamp(1e-7, 1 - 1e-7)
        gumbel = -torch.log(-torch.log(uniform))
        return torch.where(torch.arange(self.noise_size) < self.continuous, draws, gumbel)

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        """Sample. Noise of zeros gives the deterministic action."""
        raise NotImplementedError

    def evaluate(
        self, features: Tensor, actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each row's log-probability and entropy."""
        raise NotImplementedError

    def _build(self, features: int, log_std: float) -> None:
        self.linear = linear(features, self.noise_size)


class CategoricalHead(Head):
    """A softmax, sampled as argmax(logits + Gumbel noise)."""

    name = "categorical"

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        return torch.argmax(masked(self.linear(features) + noise, masks), dim=-1)

    def evaluate(
        self, features: Tensor, actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return categorical(self.log_probs(features, masks), actions)

    def log_probs(self, features: Tensor, masks: Tensor | None) -> Tensor:
        return log_softmax(masked(self.linear(features), masks), dim=-1)


class GaussianHead(Head):
    """A diagonal Gaussian whose deviation is learned, and the same in every state."""

    name = "gaussian"

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        return torch.addcmul(self.linear(features), self.log_std.exp(), noise)

    def evaluate(
        self, features: Tensor, actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return gaussian(self.linear(features), self.log_std, actions)

    def _build(self, features: int, log_std: float) -> None:
        super()._build(features, log_std)
        self.log_std = nn.Parameter(torch.full((self.continuous,), log_std))


class FactoredHead(GaussianHead):
    """Independent parts: a Gaussian for each Box dimension, and a softmax for each choice."""

    name = "factored"
    _options: Tensor
    _is_option: Tensor

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        outputs, count = self.linear(features), self.continuous
        picks = self._by_choice((outputs + noise)[:, count:], masks).argmax(-1).float()
        if not count:
            return picks
        return torch.cat(
            [outputs[:, :count] + self.log_std.exp() * noise[:, :count], picks], dim=-1
        )

    def evaluate(
        self, features: Tensor, actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        outputs, count = self.linear(features), self.continuous
        log_probs, entropy = gaussian(outputs[:, :count], self.log_std, actions[:, :count])
        options = log_softmax(self._by_choice(outputs[:, count:], masks), dim=-1)
        picked, spread = categorical(options, actions[:, count:].long())
        return log_probs + picked.sum(-1), entropy + spread.sum(-1)

    def _build(self, features: int, log_std: float) -> None:
        super()._build(features, log_std)
        counts, places = torch.tensor(self.choices)[:, None], torch.arange(max(self.choices))
        options = counts.cumsum(0) - counts + torch.minimum(places, counts - 1)
        self.register_buffer("_options", options, persistent=False)
        self.register_buffer("_is_option", places < counts, persistent=False)

    def _by_choice(self, logits: Tensor, masks: Tensor | None) -> Tensor:
        """Shape (rows, choices, options), padded to the longest choice."""
        return masked(masked(logits, masks)[:, self._options], self._is_option)


class SdeHead(Head):
    """State-dependent exploration (Raffin et al., 2021): a = mean + features (std * noise).

    While a matrix of noise is held, exploration is a smooth function of the state. For one step
    alone it is a Gaussian, which is what a vector of noise samples and what learning needs.
    """

    name = "sde"

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        if noise.ndim == 2:
            return torch.addcmul(self.linear(features), self._spread(features).exp(), noise)
        offsets = torch.einsum("rf,rfa->ra", features, self.log_std.exp() * noise)
        return torch.add(self.linear(features), offsets)

    def evaluate(
        self, features: Tensor, actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return gaussian(self.linear(features), self._spread(features.detach()), actions)

    def _build(self, features: int, log_std: float) -> None:
        super()._build(features, log_std)
        self.log_std = nn.Parameter(torch.full((features, self.continuous), log_std))

    def _spread(self, features: Tensor) -> Tensor:
        return 0.5 * torch.log(features.square() @ (2 * self.log_std).exp() + 1e-6)


class SquashedGaussianHead(Head):
    """a = tanh(u), where u is Gaussian with a mean and deviation that depend on the state."""

    name = "squashed_gaussian"

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        mean, log_std = self._gaussian(features)
        return torch.tanh(mean + log_std.exp() * noise)

    def sample(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        return squashed_gaussian(*self._gaussian(features), noise)

    def _build(self, features: int, log_std: float) -> None:
        self.linear = linear(features, 2 * self.continuous)

    def _gaussian(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.linear(features).chunk(2, dim=-1)
        return mean, log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)


class SquashedSdeHead(SdeHead):
    name = "squashed_sde"

    def act(self, features: Tensor, noise: Tensor, masks: Tensor | None = None) -> Tensor:
        return super().act(features, noise).tanh()

    def sample(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        return squashed_gaussian(self.linear(features), self._spread(features), noise)


HEADS = {
    head.name: head
    for head in (
        CategoricalHead,
        GaussianHead,
        FactoredHead,
        SdeHead,
        SquashedGaussianHead,
        SquashedSdeHead,
    )
}


def head_for(actions: ActionCodec, *, squashed: bool, sde: bool) -> type[Head]:
    if actions.choices:
        return CategoricalHead if actions.is_index else FactoredHead
    if squashed:
        return SquashedSdeHead if sde else SquashedGaussianHead
    return SdeHead if sde else GaussianHead
