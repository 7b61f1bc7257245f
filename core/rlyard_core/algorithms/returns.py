"""Advantages and returns, as pure functions of arrays."""

import math

import numpy as np

from rlyard_core.arrays import Array


def advantages(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    ended: Array,
    gamma: float,
    gae_lambda: float,
) -> Array:
    """Generalised advantage estimation (Schulman et al., 2016).

        delta[t] = r[t] + gamma (1 - terminated[t]) V(s[t+1]) - V(s[t])
        A[t] = delta[t] + gamma lambda (1 - ended[t]) A[t+1]

    With lambda = 1, A + V is the n-step return. Every array has shape (steps, environments), and
    `next_values[t]` is the value of where step t led, before any reset.
    """
    estimates: Array = rewards - values + np.float32(gamma) * next_values * ~terminated
    carried = np.float32(gamma * gae_lambda) * ~ended
    for t in range(len(estimates) - 2, -1, -1):
        estimates[t] += carried[t] * estimates[t + 1]
    return estimates


def standardize(samples: Array) -> Array:
    """Mean 0 and deviation 1. A single sample has no deviation, and is left as it is."""
    if len(samples) < 2:
        return samples
    centred = _centred(samples)
    return centred / (math.sqrt(float(centred.dot(centred)) / (len(samples) - 1)) + 1e-8)


def explained_variance(errors: Array, targets: Array) -> float | None:
    """1 - Var(errors) / Var(targets), or None if the targets do not vary."""
    errors, targets = _centred(errors), _centred(targets)
    spread = float(targets.dot(targets))
    return 1 - float(errors.dot(errors)) / spread if spread > 1e-12 else None


def _centred(samples: Array) -> Array:
    return samples - float(np.add.reduce(samples)) / len(samples)
