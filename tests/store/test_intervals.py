import math
import sys

import numpy as np
import pytest
from scipy import stats

from rlyard_store.results.intervals import of_difference, of_mean, outer_tenths

SHAPE = 1000, 30  # Evaluations, and episodes in each.
RATES = [0.01, 0.03, 0.1, 0.3, 0.5, 0.8, 0.95, 0.99]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(truth, estimate, *samples):
    return np.mean([low <= truth <= high for _, low, high in map(estimate, *samples)])


def test_ordinary_values_get_students_interval(rng):
    ours, theirs = rng.normal(size=(2, 30))
    assert of_mean(ours)[1:] == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    paired = stats.ttest_rel(ours, theirs).confidence_interval()
    assert of_difference(ours, theirs) == pytest.approx((ours.mean() - theirs.mean(), *paired))


def test_intervals_cover_the_truth_of_normal_and_skewed_returns(rng):
    luck = rng.normal(-200, 50, SHAPE)
    assert 0.93 <= coverage(-200, of_mean, luck) <= 0.97
    assert 0.93 <= coverage(3, of_difference, luck + rng.normal(3, 5, SHAPE), luck) <= 0.97
    assert coverage(-1, of_mean, -rng.exponential(size=SHAPE)) >= 0.93
    crashing = rng.normal(size=SHAPE) - 20 * (rng.random(SHAPE) < 0.1)
    assert coverage(-2, of_mean, crashing) >= 0.93


@pytest.mark.parametrize("rate", RATES)
def test_intervals_cover_the_truth_of_pass_or_fail(rng, rate):
    luck = rng.random(SHAPE)
    assert coverage(rate, of_mean, luck < rate) >= 0.93
    assert coverage(rate - 0.97, of_difference, luck < rate, luck < 0.97) >= 0.93
    assert coverage(2 * rate - 1, of_difference, luck < rate, rng.random(SHAPE) > rate) >= 0.93


def test_thirty_passes_claim_no_certainty_but_a_constant_return_does():
    least = 0.025 ** (1 / 30)
    assert of_mean([1] * 30) == pytest.approx((1, least, 1))
    assert of_mean([100] * 30) == pytest.approx((100, 100 * least, 100))
    assert of_mean([-1] * 30) == pytest.approx((-1, -1, 1 - 2 * least))
    _, low, high = of_difference([1] * 30, [1] * 30)
    assert low == -high < -0.05
    assert of_mean([0.1] * 30) == (0.1, 0.1, 0.1)
    assert of_difference([500] * 30, [200] * 30) == (300, 300, 300)


def test_one_value_has_no_bounds_and_two_are_not_taken_for_pass_or_fail():
    assert of_mean([1.0]) == (1, None, None)
    assert of_difference([5.0], [2.0]) == (3, None, None)
    assert of_mean([3, 5]) == pytest.approx((4, 4 - 12.706, 4 + 12.706), abs=1e-3)


@pytest.mark.parametrize("size", [sys.float_info.max, 1e200, 1e-320])
@pytest.mark.parametrize("pattern", [[1], [1, -1], [1, -1, 0.5], [1] * 9 + [0.9, -1]])
def test_extreme_sizes_give_finite_figures(size, pattern):
    values = size * np.array(pattern * 10)
    for mean, low, high in (of_mean(values), of_difference(values, -values)):
        assert -math.inf < low <= mean <= high < math.inf
    assert all(map(math.isfinite, outer_tenths(values)))


def test_a_tenth_is_rounded_up_to_whole_episodes():
    assert outer_tenths(range(30)) == (1, 28)
    assert outer_tenths(range(11)) == (0.5, 9.5)
    assert outer_tenths([7, 4]) == (4, 7)
