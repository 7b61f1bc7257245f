"""Statistics over seeds, after Agarwal et al. (2021), arXiv:2108.13264.

Intervals are percentile bootstraps. They are seeded and the scores are sorted, so that the same
scores always give the same interval. SciPy takes a second to import, so it is loaded when needed.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlyard_schemas.studies.records import Interval

Array = NDArray[np.float64]

LARGEST_SCORE = 1e100  # Far larger ones would overflow as they are summed and squared.

_RESAMPLES = 9999
_VALUES_AT_ONCE = 2**20


class Estimate(NamedTuple):
    mean: float | None = None
    iqm: float | None = None
    interval: Interval | None = None
    iqm_interval: Interval | None = None


def load() -> None:
    """Call this before a transaction that will estimate, so that it does not wait for the import.

    It may hold a lock, and PostgreSQL ends a transaction that stands idle for ten seconds.
    """
    import_module("scipy.stats")


def estimate(scores: Sequence[float]) -> Estimate:
    return _estimate(tuple(sorted(scores))) if scores else Estimate()


@lru_cache(maxsize=1024)  # A study is polled far more often than it changes.
def _estimate(scores: tuple[float, ...]) -> Estimate:
    sample = np.array(scores)
    return Estimate(
        float(sample.mean()), float(iqm(sample)), _interval(np.mean, sample), _interval(iqm, sample)
    )


def iqm(scores: Array, axis: int = -1) -> Array:
    """The mean without the lowest and the highest quarter, each rounded down."""
    from scipy import stats

    return np.asarray(stats.trim_mean(scores, 0.25, axis=axis))


def improvement(
    scores: Sequence[float], baseline: Sequence[float]
) -> tuple[float, Interval | None]:
    """P(X > Y) + P(X = Y) / 2, which is Mann and Whitney's U over the number of pairs."""
    from scipy import stats

    def share_of_pairs(ours: Array, theirs: Array, axis: int = -1) -> Array:
        wins = stats.mannwhitneyu(ours, theirs, axis=axis, method="asymptotic").statistic
        return np.asarray(wins / (len(scores) * len(baseline)))

    samples = np.sort(scores), np.sort(baseline)
    return float(share_of_pairs(*samples)), _interval(share_of_pairs, *samples)


def _interval(statistic: Callable[..., Any], *samples: Array) -> Interval | None:
    if min(map(len, samples)) < 2:
        return None
    low, high = bootstrap(statistic, samples, _RESAMPLES)
    return float(low), float(high)


def bootstrap(
    statistic: Callable[..., Any], samples: Sequence[Array], resamples: int
) -> tuple[Array, Array]:
    """The ends of a 95% interval, from resampling each sample along its last axis."""
    from scipy import stats

    low, high = stats.bootstrap(
        samples,
        statistic,
        n_resamples=resamples,
        batch=max(_VALUES_AT_ONCE // samples[0].size, 1),
        vectorized=True,
        axis=-1,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return low, high
