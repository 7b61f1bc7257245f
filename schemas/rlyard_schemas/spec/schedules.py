"""A number that may change during a run."""

from bisect import bisect_right
from itertools import pairwise
from operator import itemgetter
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from rlyard_schemas.spec.fields import Block, NonNegative, Number, Step

Points = list[tuple[int, float]]


class Ramp(Block):
    """A straight line from the first step of the run to its last."""

    start: NonNegative
    end: NonNegative


class SignedRamp(Block):
    """A ramp whose ends may be below zero."""

    start: Number
    end: Number


def _paired(points: Any) -> Any:
    if not all(isinstance(point, list | tuple) for point in points):
        raise ValueError("must be a number, {start: x, end: y} or [[step, value], ...]")
    return points


def _rising(points: Points) -> Points:
    if any(before[0] >= after[0] for before, after in pairwise(points)):
        raise ValueError("must list its steps in rising order")
    return points


def _form(value: Any) -> str:
    if isinstance(value, dict | Ramp | SignedRamp):
        return "<ramp>"
    return "<points>" if isinstance(value, list | tuple) else "<number>"


_Value = TypeVar("_Value")
_PointsOf = Annotated[
    list[tuple[Step, _Value]],
    Field(min_length=1, max_length=1000),
    BeforeValidator(_paired),
    AfterValidator(_rising),
    Tag("<points>"),
]

Schedule = Annotated[
    Annotated[NonNegative, Tag("<number>")]
    | Annotated[Ramp, Tag("<ramp>")]
    | _PointsOf[NonNegative],
    Discriminator(_form),
]
SignedSchedule = Annotated[
    Annotated[Number, Tag("<number>")] | Annotated[SignedRamp, Tag("<ramp>")] | _PointsOf[Number],
    Discriminator(_form),
]


def is_always_zero(schedule: Schedule) -> bool:
    points = pin(schedule, total_steps=1)
    return not (any(value for _, value in points) if isinstance(points, list) else points)


def pin(schedule: Schedule | SignedSchedule, total_steps: int) -> float | Points:
    """Tie a ramp to steps, so that extending the run does not stretch it."""
    if isinstance(schedule, Ramp | SignedRamp):
        return [(0, schedule.start), (total_steps, schedule.end)]
    return schedule


def value_at(schedule: float | Points, step: int) -> float:
    """Interpolate between the points, and hold the first and last values outside them."""
    if not isinstance(schedule, list):
        return schedule
    after = bisect_right(schedule, step, key=itemgetter(0))
    if after == 0:
        return schedule[0][1]
    if after == len(schedule):
        return schedule[-1][1]
    (left, start), (right, end) = schedule[after - 1 : after + 1]
    return start + (end - start) * (step - left) / (right - left)
