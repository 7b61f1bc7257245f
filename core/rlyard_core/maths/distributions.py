"""Log-probabilities and entropies. The last axis holds an action's dimensions or options."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

# Its probability is exactly 0, and unlike minus infinity it gives 0 when multiplied by that.
FORBIDDEN_LOGIT = -1e30


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    """The logits of a softmax over only the options whose mask is true."""
    return logits if masks is None else torch.where(masks, logits, FORBIDDEN_LOGIT)


def categorical(log_probs: Tensor, picks: Tensor) -> tuple[Tensor, Tensor]:
    """log p[pick], and H = -sum p log p."""
    return log_probs.gather(-1, picks[..., None])[..., 0], -(log_probs.exp() * log_probs).sum(-1)


def gaussian(mean: Tensor, log_std: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The log-density and the entropy of a diagonal Gaussian, with z = (a - mean) / std.

    log p = -sum (z^2 / 2 + log std + log(2 pi) / 2)
    H = sum (1 / 2 + log std + log(2 pi) / 2)
    """
    scores = (actions - mean) / log_std.exp()
    log_probs = (-0.5 * scores.square() - log_std - HALF_LOG_TWO_PI).sum(-1)
    return log_probs, (log_std + 0.5 + HALF_LOG_TWO_PI).sum(-1).expand_as(log_probs)


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions a = tanh(u) with u = mean + std noise, and their log-densities.

    log p(a) = log p(u) - sum log(1 - tanh(u)^2), from Haarnoja et al. (2018), appendix C. The last
    term is written 2 (log 2 - u - softplus(-2u)), which stays exact for large u.
    """
    raw = mean + log_std.exp() * noise
    unsquashed = -0.5 * noise.square() - log_std - HALF_LOG_TWO_PI
    squashing = 2 * (math.log(2) - raw - softplus(-2 * raw))
    return raw.tanh(), (unsquashed - squashing).sum(-1)
