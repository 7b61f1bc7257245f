"""Advantages and returns, as pure functions of arrays."""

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


def credit_late_rewards(
    rewards: Array, present: Array, starts: Array, steps: range, gamma: float
) -> None:
    """Add the newest step's rewards for absent agents, discounted, to their last actions' rewards.

    The arrays have shape (steps, rows) and may be rings. Only `steps` are read or changed, so an
    action before them gets no credit, and nor does one from an earlier episode.
    """
    newest = steps[-1] % len(rewards)
    for row in np.flatnonzero(rewards[newest] * ~present[newest]):
        backwards = np.arange(steps[-1], steps[0] - 1, -1) % len(rewards)
        delay = np.argmax(present[backwards, row] | starts[backwards, row])
        if present[backwards[delay], row]:
            rewards[backwards[delay], row] += gamma**delay * rewards[newest, row]
