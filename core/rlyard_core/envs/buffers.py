"""The arrays that environments are stepped straight into."""

import math
from typing import NamedTuple

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.spaces import Spaces

_FEW = 64


class StepBuffers(NamedTuple):
    """One row for each agent of each environment. Every step overwrites them."""

    observations: Array  # What the next action answers; after an ending, the new episode's first.
    starts: Array  # That observation is the first of its episode.
    present: Array  # Some agent has it. The row of one that has left is a filler.
    successors: Array  # Where the last action led; after an ending, the old episode's last.
    rewards: Array  # The environment's own. An agent that has left may still get one.
    ended: Array  # No reward after this one counts, for whatever reason.
    terminated: Array  # And none would have come. An episode cut by a time limit alone is not.

    @classmethod
    def of(cls, spaces: Spaces, envs: int) -> "StepBuffers":
        rows = envs * (spaces.agents or 1)
        shown, flags = spaces.observations.empty(rows), np.zeros(rows, bool)
        arrays = (shown, flags, ~flags, shown, np.zeros(rows, np.float32), flags, flags)
        return cls(*(array.copy() for array in arrays))

    def rows(self, start: int, count: int) -> "StepBuffers":
        return StepBuffers(*(array[start : start + count] for array in self))


class QuickViews:
    """What is done to the buffers at every step. NumPy takes longer to begin than to do it."""

    def __init__(self, buffers: StepBuffers, spaces: Spaces) -> None:
        self._flags = [each.data for each in (buffers.starts, buffers.ended, buffers.terminated)]
        self._cleared = np.zeros_like(buffers.starts).data
        self._observations, self._successors = (
            each.ravel().data for each in (buffers.observations, buffers.successors)
        )
        self._numbers = spaces.observations.numbers(buffers.successors)
        self._are_few = buffers.successors.size <= _FEW and not spaces.observations.images

    def clear_flags(self) -> None:
        for flags in self._flags:
            flags[:] = self._cleared

    def are_successors_finite(self) -> bool:
        """False may also mean that they are very large."""
        numbers = self._numbers
        return math.isfinite(sum(self._successors) if self._are_few else np.vdot(numbers, numbers))

    def show_successors(self) -> None:
        self._observations[:] = self._successors
