"""Means and variances, of one batch or of all so far."""

import math

import numpy as np

from rlyard_core.arrays import Array, Place, State, in_place

EPSILON = 1e-8  # Added to a variance, so that a constant can be divided by its deviation.
LEAST_SPREAD = 1e-12  # Targets whose squared deviations sum to less count as constant.


class RunningMoments:
    """Mean and population variance, merged batch by batch (Chan, Golub and LeVeque, 1979).

    They start as `prior` samples of mean 0 and variance 1, so one sample has a finite deviation.
    """

    def __init__(self, size: int, place: Place = in_place, prior: float = 1e-4) -> None:
        self.mean = place(np.zeros(size))
        self.variance = place(np.ones(size))
        self.count = place(np.full(1, prior))

    def update(self, rows: Array) -> None:
        """Take in an array of shape (samples, size)."""
        added = len(rows)
        count = float(self.count[0]) + added
        share = added / count
        deviations = rows - self.mean
        weights = np.full(added, 1 / count)
        shift = weights.dot(deviations)
        # Each field is written once, so a race between A3C's actors can only drop an update.
        spread = weights.dot(deviations * deviations) - shift * shift
        self.variance[:] = (1 - share) * self.variance + np.maximum(spread, 0)
        self.mean += shift
        self.count[0] = count

    def deviation(self) -> float:
        """Of a statistic of size 1."""
        return math.sqrt(self.variance[0] + EPSILON)

    def arrays(self) -> State:
        return {"mean": self.mean, "variance": self.variance, "count": self.count}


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
    return 1 - float(errors.dot(errors)) / spread if spread > LEAST_SPREAD else None


def _centred(samples: Array) -> Array:
    return samples - float(np.add.reduce(samples)) / len(samples)
