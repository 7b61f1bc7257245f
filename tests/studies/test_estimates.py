"""The statistics, against values worked out by counting."""

import math

import pytest

from rlyard_api.service.studies.curves import Line, aggregate
from rlyard_api.service.studies.estimates import estimate, improvement
from rlyard_api.service.studies.pruning import judge


@pytest.mark.parametrize(
    ("scores", "mean", "iqm"),
    [
        ([7], 7, 7),
        ([1, 2, 9], 4, 4),
        ([500, 10, 20, 60, 10], 120, 30),
        ([1, 2, 3, 4, 5, 6, 7, 972], 125, 4.5),
    ],
)
def test_the_mean_and_the_mean_of_the_middle_half(scores, mean, iqm):
    assert estimate(scores)[:2] == (mean, iqm)


def test_the_interval_is_the_middle_95_percent_of_the_resampled_means():
    # Ten draws from five 0s and five 1s sum to Binomial(10, 1/2): P(<= 1) is 1.1%, P(<= 2) 5.5%.
    assert estimate([0, 1] * 5).interval == pytest.approx((0.2, 0.8))
    # Of four draws from 0, 0, 0, 100, three or more are 100 with P 5.1%, and all four with 0.4%.
    assert estimate([0, 0, 0, 100]).interval == (0, 75)
    assert estimate([0, 0, 0, 100]).iqm_interval == (0, 100)


def test_too_few_or_equal_scores():
    assert estimate([]) == (None, None, None, None)
    assert estimate([3.0]).interval is None
    assert estimate([500.0] * 5).interval == (500, 500)


def test_the_probability_of_improvement_counts_pairs_and_half_of_each_tie():
    # 1 beats none; 3 beats 2 and ties 3; 5 beats all four.
    ours, theirs = [1, 3, 5], [2, 3, 4, 4]
    assert improvement(ours, theirs)[0] == pytest.approx(5.5 / 12)
    assert improvement(theirs, ours)[0] == pytest.approx(6.5 / 12)
    assert improvement([4, 4], [4, 4, 4]) == (0.5, (0.5, 0.5))
    assert improvement([9], [1, 2]) == (1, None)
    # Against a constant between them, it is the share of 1s: Binomial(10, 1/2) again.
    assert improvement([0, 1] * 5, [0.5, 0.5])[1] == pytest.approx((0.2, 0.8))


def test_the_order_of_the_seeds_changes_nothing():
    ours, theirs = [3.1, 9.7, 4.4, 1.2, 8.8, 6.0], [2.5, 7.3, 5.1]
    assert improvement(ours, theirs) == improvement(ours[::-1], theirs[::-1])
    assert estimate(ours) == estimate(ours[::-1])


def test_a_curve_interpolates_holds_a_seed_that_ended_early_and_drops_one_that_failed():
    long = Line([10, 30, 50], [0, 20, 40], is_whole=True)
    early = Line([10, 20], [30, 60], is_whole=True)
    failed = Line([20, 30], [2, 10], is_whole=False)
    curve = aggregate("m", [long, early, failed], 100)
    assert curve.steps == [10, 20, 30, 50]
    assert curve.seed_counts == [2, 3, 3, 2]
    assert curve.mean == [15, 24, 30, 50]
    assert (curve.low[-1], curve.high[-1]) == (40, 60)
    assert aggregate("m", [long, early, failed], 2).steps == [10, 50]


def test_a_curve_keeps_a_nan_to_its_own_step():
    lines = [Line([1, 2, 3], [1, math.nan, 3], True), Line([1, 2, 3], [3, 3, math.inf], True)]
    assert aggregate("m", lines, 9).model_dump(mode="json")["high"] == [3, "NaN", "Infinity"]


def test_a_trial_is_judged_on_the_seeds_and_at_the_points_that_it_has_reached():
    hard, easy = list(range(1, 11)), list(range(100, 1100, 100))
    peers = [{0: [mark * scale for mark in hard], 1: easy} for scale in (1, 2, 9)]
    assert judge({0: [0, 0, 6], 1: []}, peers, warmup=0.3) is None
    assert "5 where the median finished trial had 6" in judge({0: [0, 0, 5]}, peers, warmup=0.3)
    assert judge({0: [0, 0]}, peers, warmup=0.3) is None
    assert judge({0: [7, 0, 0]}, peers, warmup=0.3) is None  # Unfinished, it counts at its best.
    assert judge({0: [99] * 9 + [19]}, peers, warmup=0.3)  # Finished, it counts as it ended.
    assert judge({0: [0, 0, 5], 1: [0, 0, 302]}, peers, warmup=0.3) is None
