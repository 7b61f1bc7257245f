"""Means and variances, of one batch or of all so far."""

import math

import numpy as np

from rlyard_core.arrays import FINE_TUNING, Array, Place, State, in_place

LEAST_SPREAD = 1e-12  # Targets whose squared deviations sum to less count as constant.

_CONSTANT_SAMPLES = 100

# A better policy alone visits a narrower range than its training did, but seldom a wider one.
_MOST_WIDENING, _MOST_NARROWING = 2, 20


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


class InheritedMoments(RunningMoments):
    """Moments from another run, which stand still until `review` compares this run's with them.

    After very many samples they would never follow a change. But they cannot just count for less:
    a network depends on them, and even on the same task, a trained policy's own differ from those
    of its whole training. So a column is replaced only if it clearly no longer fits.
    """

    def __init__(self, size: int, place: Place = in_place) -> None:
        super().__init__(size, place)
        self._own = RunningMoments(size, place)
        self._is_reviewed = place(np.zeros(1, bool))

    def update(self, rows: Array) -> None:
        if self._is_reviewed[0] or self.is_empty:
            self._is_reviewed[0] = True  # If nothing was inherited, there is nothing to review.
            super().update(rows)
        else:
            self._own.update(rows)

    def review(self, *, keeps_count: bool) -> bool:
        """Take this run's moments where its samples lie far from the mean, or in a tiny range.

        Returns whether there was such a column. With `keeps_count`, the new moments are as steady
        as the old were. A trained network cannot follow moments that drift as a new run's do.
        """
        own = self._own
        is_far = own.variance + (own.mean - self.mean) ** 2 > _MOST_WIDENING**2 * self.variance
        is_narrow = (own.variance > 0) & (own.variance * _MOST_NARROWING**2 < self.variance)
        is_stale = (is_far | is_narrow) & (own.count > 0)
        self.mean[is_stale], self.variance[is_stale] = own.mean[is_stale], own.variance[is_stale]
        if not keeps_count:
            self.count[is_stale] = own.count[is_stale]
        self._is_reviewed[0] = True
        return bool(is_stale.any())

    def arrays(self) -> State:
        own = self._own.arrays() | {"is_reviewed": self._is_reviewed}
        return super().arrays() | {FINE_TUNING: own}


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
