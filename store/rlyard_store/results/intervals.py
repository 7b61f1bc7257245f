"""95% confidence intervals for the mean over episodes, and for the mean of paired differences.

All values must be finite, and there must be at least one.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Values = NDArray[np.float64]

_TAIL = 0.025
_PASS_OR_FAIL = ((0.0, 1.0), (0.0, 100.0), (-1.0, 1.0))  # The first that fits is taken.
_TELLING_COUNT = 10  # Fewer values may be of only two kinds by chance.


class Interval(NamedTuple):
    """One value has no bounds."""

    mean: float
    low: float | None
    high: float | None


def of_mean(values: ArrayLike) -> Interval:
    """Student's t, or Clopper and Pearson's interval for values that are a pass or a failure."""
    sample = np.asarray(values, np.float64)
    scale = _scale_of(sample)
    if outcomes := _two_outcomes(sample):
        fail, win = (each / scale for each in outcomes)
        rates = _clopper_pearson(int((sample == outcomes[1]).sum()), len(sample))
        low, high = (fail * (1 - rate) + win * rate for rate in rates)
    else:
        low, high = _student(sample / scale)
    return _interval(sample / scale, low, high, scale)


def of_difference(ours: ArrayLike, theirs: ArrayLike) -> Interval:
    """Of `ours - theirs`, pair by pair: Student's t, or Bonett and Price's for pass or fail."""
    pairs = np.array([ours, theirs], np.float64)
    scale = _scale_of(pairs)
    differences = pairs[0] / scale - pairs[1] / scale
    if outcomes := _two_outcomes(pairs):
        gap = outcomes[1] / scale - outcomes[0] / scale
        low, high = (gap * rate for rate in _bonett_price(differences))
    else:
        low, high = _student(differences)
    return _interval(differences, low, high, scale)


def outer_tenths(values: ArrayLike) -> tuple[float, float]:
    """The means of the lowest and of the highest tenth, rounded up to whole episodes."""
    ordered = np.sort(np.asarray(values, np.float64))
    count = math.ceil(len(ordered) / 10)
    return of_mean(ordered[:count]).mean, of_mean(ordered[-count:]).mean


def _two_outcomes(samples: _Values) -> tuple[float, float] | None:
    """The lower and the higher, if the values are of that kind. Episodes are the last axis.

    With no failure among them, only the usual codes tell 30 passes from a constant return.
    """
    if len(kinds := np.unique(samples)) > 2:
        return None
    if usual := next((pair for pair in _PASS_OR_FAIL if np.isin(kinds, pair).all()), None):
        return usual
    is_telling = samples.shape[-1] >= _TELLING_COUNT and (samples != samples[..., :1]).any()
    return (float(kinds[0]), float(kinds[1])) if is_telling else None


def _clopper_pearson(passes: int, count: int) -> tuple[float, float]:
    from scipy.special import betaincinv

    failures = count - passes
    low = betaincinv(passes, failures + 1, _TAIL) if passes else 0
    high = betaincinv(passes + 1, failures, 1 - _TAIL) if failures else 1
    return float(low), float(high)


def _bonett_price(differences: _Values) -> tuple[float, float]:
    """Wald's interval with one win and one loss added.

    It takes t for the normal quantile, which lifts its least coverage at 30 pairs from 93% to 94%.
    """
    count = len(differences) + 2
    wins, losses = ((int(each.sum()) + 1) / count for each in (differences > 0, differences < 0))
    lead = wins - losses
    margin = _t_quantile(len(differences)) * math.sqrt((wins + losses - lead**2) / count)
    return max(lead - margin, -1), min(lead + margin, 1)


def _student(sample: _Values) -> tuple[float, float]:
    """If the sample is clearly skewed, the bound on its long side moves out, by Hall's method."""
    count, mean = len(sample), _mean(sample)
    if not (spread := float(np.abs(sample - mean).max())):
        return mean, mean
    deviations = (sample - mean) / spread
    error = spread * float(deviations.std(ddof=1)) / math.sqrt(count)
    skew = float((deviations**3).mean() / (deviations**2).mean() ** 1.5)
    below = above = _t_quantile(count)
    if abs(skew) > 2 * math.sqrt(6 / count):  # Twice its standard error in normal data.
        a = abs(skew) / (6 * math.sqrt(count))
        reach = max(above, (1 - math.cbrt(1 - 6 * a * (above + a))) / (2 * a))
        below, above = (below, reach) if skew > 0 else (reach, above)
    return mean - below * error, mean + above * error


def _t_quantile(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(count - 1, 1), 1 - _TAIL))


def _scale_of(values: _Values) -> float:
    """A power of two, so dividing by it is exact, after which no sum overflows."""
    return math.ldexp(1, math.frexp(float(np.abs(values).max()))[1] - 1)


def _mean(sample: _Values) -> float:
    """That of equal values is exactly that value."""
    return float(np.clip(math.fsum(sample) / len(sample), sample.min(), sample.max()))


def _interval(sample: _Values, low: float, high: float, scale: float) -> Interval:
    def unscaled(value: float) -> float:
        return min(max(value * scale, -sys.float_info.max), sys.float_info.max)

    mean = _mean(sample)
    if len(sample) == 1:
        return Interval(unscaled(mean), None, None)
    return Interval(*map(unscaled, (mean, min(low, mean), max(high, mean))))
