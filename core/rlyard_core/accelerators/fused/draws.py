"""From the outputs of a head's layer, and noise, to actions."""

import math
from typing import NamedTuple

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.maths.distributions import HALF_LOG_TWO_PI
from rlyard_core.networks.heads import LOG_STD_MAX, LOG_STD_MIN


def draw_choices(logits: Array, noise: Array) -> Array:
    """Overwrites the logits."""
    logits += noise
    actions: Array = logits.argmax(1)
    return actions


def draw_gaussian(log_std: Array, means: Array, noise: Array) -> Array:
    actions: Array = means + np.exp(log_std) * noise
    return actions


class SquashedDraw(NamedTuple):
    """actions = tanh(raw), where raw = mean + offsets and offsets = std noise."""

    actions: Array
    raw: Array
    offsets: Array
    log_std: Array
    unclamped_log_std: Array

    def log_probs(self, noise: Array) -> Array:
        size = np.abs(self.raw)
        squashing = 2 * (math.log(2) - size - np.log1p(np.exp(-2 * size)))
        terms = -0.5 * noise * noise - self.log_std - HALF_LOG_TWO_PI - squashing
        log_probs: Array = terms.dot(np.ones(terms.shape[1], np.float32))
        return log_probs


def draw_squashed(outputs: Array, noise: Array) -> SquashedDraw:
    size = noise.shape[1]
    unclamped = outputs[:, size:].copy()
    log_std = np.minimum(np.maximum(unclamped, LOG_STD_MIN), LOG_STD_MAX)
    offsets = np.exp(log_std) * noise
    raw = outputs[:, :size] + offsets
    return SquashedDraw(np.tanh(raw), raw, offsets, log_std, unclamped)
