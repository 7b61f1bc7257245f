"""From a cell's episodes to its means, and to its paired differences from another cell."""

import math
from array import array
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rlyard_schemas.evaluations.records import Difference, PlayedEpisode, Result
from rlyard_schemas.spec.job import Goal
from rlyard_store.evaluations.plan import Cell
from rlyard_store.results import intervals

# Each metric's value in each episode, with NaN where the episode gave none.
Columns = dict[str, NDArray[np.float64]]


def columns_of(episodes: Iterable[PlayedEpisode]) -> Columns:
    found: dict[str, array[float]] = {}
    for count, episode in enumerate(episodes):
        for metric in episode.values:
            if metric not in found:
                found[metric] = array("d", [math.nan]) * count
        for metric, column in found.items():
            column.append(episode.values.get(metric, math.nan))
    return {metric: np.asarray(column) for metric, column in found.items()}


def result(cell: Cell, metric: str, column: NDArray[np.float64], goal: Goal | None) -> Result:
    values = column[~np.isnan(column)]
    lowest, highest = intervals.outer_tenths(values)
    return Result(
        **_estimate(cell, metric, intervals.of_mean(values), len(values)),
        lowest_tenth=lowest,
        highest_tenth=highest,
        worst_tenth=goal and (lowest if goal == "max" else highest),
    )


def difference(cell: Cell, metric: str, ours: Columns, theirs: Columns) -> Difference | None:
    """Over the episodes in which both gave the metric. None if there is no such episode."""
    if metric not in ours or metric not in theirs:
        return None
    is_paired = ~np.isnan(ours[metric]) & ~np.isnan(theirs[metric])
    if not is_paired.any():
        return None
    mine, other = ours[metric][is_paired], theirs[metric][is_paired]
    interval = intervals.of_difference(mine, other)
    return Difference(
        **_estimate(cell, metric, interval, len(mine)),
        verdict="same" if np.array_equal(mine, other) else _verdict(interval),
    )


def _verdict(interval: intervals.Interval) -> Literal["higher", "lower", "unclear"]:
    if interval.low is not None and interval.low > 0:
        return "higher"
    return "lower" if interval.high is not None and interval.high < 0 else "unclear"


def _estimate(cell: Cell, metric: str, interval: intervals.Interval, count: int) -> dict[str, Any]:
    place = {"policy": cell.policy, "scenario": cell.scenario, "metric": metric}
    return {**place, **interval._asdict(), "episodes": count}
