"""A model's inputs as an action space."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlyard_core.envs.sources.fmu import FmuError
from rlyard_core.envs.sources.fmu.variables import Variable

_UNBOUNDED = 1e30  # Tools write the largest float for a bound that is absent.
_MOST_CHOICES = 10_000


class Inputs:
    """Real inputs make one `Box`, in the model's units. A lone input of another kind is `Discrete`.

    Any other mixture is a `Dict` by name.
    """

    def __init__(self, variables: list[Variable], bounds: Mapping[str, Sequence[float]]) -> None:
        if strays := sorted(bounds.keys() - {each.name for each in variables}):
            raise FmuError(f"env.fmu.bounds names {strays[0]}, which is not in env.fmu.inputs.")
        self._parts = [
            (_Real if each.kind is float else _Choice)(each, *_range(each, bounds.get(each.name)))
            for each in variables
        ]
        spaces = {part.variable.name: part.space for part in self._parts}
        boxes = [space for space in spaces.values() if isinstance(space, gym.spaces.Box)]
        self.space: gym.Space[Any]
        if len(boxes) == len(spaces):
            low = np.concatenate([box.low for box in boxes])
            self.space = gym.spaces.Box(low, np.concatenate([box.high for box in boxes]))
        else:
            self.space = self._parts[0].space if len(spaces) == 1 else gym.spaces.Dict(spaces)

    def values(self, action: Any) -> Iterator[tuple[Variable, Any]]:
        if isinstance(self.space, gym.spaces.Dict):
            action = np.concatenate([np.ravel(action[part.variable.name]) for part in self._parts])
        numbers, at = np.ravel(action).tolist(), 0
        for part in self._parts:
            yield part.variable, part.value(numbers[at : at + part.variable.size])
            at += part.variable.size


class _Real:
    def __init__(self, variable: Variable, low: float, high: float) -> None:
        self.variable, self._low, self._high = variable, low, high
        self.space: gym.Space[Any] = gym.spaces.Box(low, high, (variable.size,), np.float32)

    def value(self, numbers: list[float]) -> Any:
        # A bound, once rounded to float32, may lie just outside what the model allows.
        clipped = [min(max(each, self._low), self._high) for each in numbers]
        return clipped if self.variable.shape else clipped[0]


class _Choice:
    """An integer, a flag, or an enumeration, whose values may have gaps that the space has not."""

    def __init__(self, variable: Variable, low: float, high: float) -> None:
        self.variable, name = variable, variable.name
        if variable.shape:
            raise FmuError(f"{name} is an array, which can be an input only if it is real.")
        if high - low >= _MOST_CHOICES and not variable.items:
            raise FmuError(f"{name} has too many values to choose from. {_give_bounds(name)}")
        known = variable.items or range(math.ceil(low), math.floor(high) + 1)
        self._choices = [variable.kind(each) for each in known if low <= each <= high]
        if not self._choices:
            raise FmuError(f"{name} has no value from {low:g} to {high:g}.")
        start = int(self._choices[0])
        self.space: gym.Space[Any] = gym.spaces.Discrete(len(self._choices), start=start)

    def value(self, numbers: list[float]) -> Any:
        index = int(numbers[0] - self._choices[0])
        if not 0 <= index < len(self._choices):
            raise ValueError(f"{numbers[0]:g} is outside {self.variable.name}'s {self.space}")
        return self._choices[index]


def _range(variable: Variable, given: Sequence[float] | None) -> tuple[float, float]:
    name, least, most = variable.name, variable.low, variable.high
    if known := (0, 1) if variable.kind is bool else variable.items:
        least, most = max(least, known[0]), min(most, known[-1])
    low, high = given or (least, most)
    if low < least or high > most:
        raise FmuError(f"The bounds of {name} exceed the model's own, {least:g} to {most:g}.")
    if max(-low, high) >= _UNBOUNDED:
        raise FmuError(f"The input {name} needs both a min and a max. {_give_bounds(name)}")
    return low, high


def _give_bounds(name: str) -> str:
    return f"Set env.fmu.bounds to {{{name}: [low, high]}}."
