"""Means and variances, of one batch or of all so far."""

import math

import numpy as np

from rlyard_core.arrays import Array, Place, State, in_place

LEAST_SPREAD = 1e-12  # Targets whose squared deviations sum to less count as constant.

_CONSTANT_SAMPLES = 100


class RunningMoments:
    """Each column's mean and population variance, merged batch by batch (Chan et al., 1979).

    Nothing here has a unit, unless they start as `prior` samples of mean 0 and variance 1.

    A column that has been constant counts as at most 100 samples. Otherwise its first move, after
    a million steps, would stand a thousand deviations from its mean.
    """

    def __init__(self, size: int, place: Place = in_place, prior: float = 0.0) -> None:
        self.mean = place(np.zeros(size))
        self.variance = place(np.full(size, float(prior > 0)))
        self.count = place(np.full(size, prior, float))

    @property
    def is_empty(self) -> bool:
        return not self.count[0]

    def update(self, rows: Array) -> None:
        """Take in an array of shape (samples, size)."""
        before, mean = self.count.copy(), self.mean.copy()
        if np.count_nonzero(self.variance) < len(mean):
            before[(self.variance == 0) & (before > _CONSTANT_SAMPLES)] = _CONSTANT_SAMPLES
            mean = mean if before[0] else rows[0].astype(float)  # So a constant's variance is 0.
        count, deviations, ones = before + len(rows), rows - mean, np.ones(len(rows))
        shift = ones.dot(deviations) / count
        spread = ones.dot(deviations * deviations) / count - shift * shift
        # Each field is written once, so a race between A3C's actors can only drop an update.
        self.variance[:] = before / count * self.variance + np.maximum(spread, 0)
        self.mean[:] = mean + shift
        self.count[:] = count

    def deviation(self) -> float:
        """Of a single column."""
        return math.sqrt(self.variance[0])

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
