"""The last layer of an actor: from features to a distribution over actions.

Sampling takes its noise as an argument, so every back end acts alike on one random stream.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import log_softmax, softplus

from rlyard_core.arrays import Array
from rlyard_core.networks.mlp import linear

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0


class Head(nn.Module):
    name: str

    def __init__(self, features: int, outputs: int, action_size: int) -> None:
        super().__init__()
        self.linear = linear(features, outputs)
        self.action_size = action_size

    def noise(self, rng: np.random.Generator, *rows: int) -> Array:
        return rng.standard_normal((*rows, self.action_size), np.float32)

    def act(self, features: Tensor, noise: Tensor) -> Tensor:
        """Sample. Noise of zeros gives the deterministic action."""
        raise NotImplementedError


class CategoricalHead(Head):
    """A softmax, sampled as argmax(logits + Gumbel noise)."""

    name = "categorical"

    def __init__(self, features: int, action_size: int) -> None:
        super().__init__(features, action_size, action_size)

    def noise(self, rng: np.random.Generator, *rows: int) -> Array:
        return rng.gumbel(size=(*rows, self.action_size)).astype(np.float32)

    def act(self, features: Tensor, noise: Tensor) -> Tensor:
        return torch.argmax(self.linear(features) + noise, dim=-1)

    def judge(self, features: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's log-probability and entropy."""
        log_probs = log_softmax(self.linear(features), dim=-1)
        entropy = -(log_probs.exp() * log_probs).sum(-1)
        return log_probs.gather(-1, actions[:, None])[:, 0], entropy


class GaussianHead(Head):
    """A diagonal Gaussian whose deviation is learned, and the same in every state."""

    name = "gaussian"

    def __init__(self, features: int, action_size: int) -> None:
        super().__init__(features, action_size, action_size)
        self.log_std = nn.Parameter(torch.zeros(action_size))

    def act(self, features: Tensor, noise: Tensor) -> Tensor:
        return torch.addcmul(self.linear(features), self.log_std.exp(), noise)

    def judge(self, features: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's log-probability and entropy."""
        scores = (actions - self.linear(features)) / self.log_std.exp()
        log_probs = (-0.5 * scores.square() - self.log_std - HALF_LOG_TWO_PI).sum(-1)
        entropy = (self.log_std + 0.5 + HALF_LOG_TWO_PI).sum()
        return log_probs, entropy.expand(len(actions))


class SquashedGaussianHead(Head):
    """a = tanh(u), where u is Gaussian with a mean and deviation that depend on the state."""

    name = "squashed_gaussian"

    def __init__(self, features: int, action_size: int) -> None:
        super().__init__(features, 2 * action_size, action_size)

    def act(self, features: Tensor, noise: Tensor) -> Tensor:
        return self.sample(features, noise)[0]

    def sample(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Reparameterised actions and their log-probabilities (Haarnoja et al., 2018, app. C).

        log(1 - tanh(u)^2) is written 2 (log 2 - u - softplus(-2u)), which stays exact for large u.
        """
        mean, log_std = self.linear(features).chunk(2, dim=-1)
        log_std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
        raw = mean + log_std.exp() * noise
        gaussian = -0.5 * noise.square() - log_std - HALF_LOG_TWO_PI
        squashing = 2 * (math.log(2) - raw - softplus(-2 * raw))
        return raw.tanh(), (gaussian - squashing).sum(-1)


HEADS = {head.name: head for head in (CategoricalHead, GaussianHead, SquashedGaussianHead)}
