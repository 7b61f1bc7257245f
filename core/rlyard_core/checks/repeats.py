"""Playing recorded steps again: whether they repeat, and whether another copy disturbs them."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.envs.batch import EnvBatch, Episode
from rlyard_core.envs.flags import LOST
from rlyard_core.errors import TrainingError
from rlyard_core.runtime import seeding

_RUNS = 24
_OTHER_RESETS = 5  # Of several, one is likely to draw something different.


class LostError(Exception):
    """A fault has cost a restart, so what was being compared cannot be known."""


class Step(NamedTuple):
    actions: Array
    outcome: Array  # The bytes of what followed.


@dataclass
class Record:
    """What a new copy did alone."""

    opening: Array
    steps: list[Step] = field(default_factory=list)
    draws_globally: bool = False  # From the global generators of this process.


class Interference(NamedTuple):
    repeats: bool  # A new copy, stepped in turn with another, did as the first did alone.
    is_shared: bool


def begin(envs: EnvBatch) -> Array:
    """Start the episode that was recorded, and return the bytes of its opening."""
    seeding.seed_restorable(0)
    envs.start([0])
    return _bytes_of(envs, envs.buffers.observations)


def move_on(envs: EnvBatch, ended: dict[int, Episode]) -> Array:
    """Begin the next episode if need be, and return the outcome of the step."""
    if any(LOST in episode for episode in ended.values()):
        raise LostError
    paid = _bytes_of(envs, envs.buffers.rewards, envs.buffers.ended)
    if ended:
        envs.start([None])
    return np.concatenate([paid, _bytes_of(envs, envs.buffers.observations)])


def retraces(envs: EnvBatch, steps: list[Step]) -> bool:
    """From where it is now. An error shows nothing either way, so it counts as yes."""
    with suppress(TrainingError):
        return all(np.array_equal(move_on(envs, envs.step(a)), outcome) for a, outcome in steps)
    return True


def follows_seed(used: EnvBatch, record: Record) -> bool:
    """Whether the copy that made the record plays it again.

    A walk through a data set may come round to its start by chance, but not twice in a row.
    """
    with suppress(TrainingError):
        opens_alike = all(np.array_equal(begin(used), record.opening) for _ in range(2))
        return opens_alike and retraces(used, record.steps)
    return True


def find_interference(fresh: EnvBatch, other: EnvBatch, record: Record) -> Interference:
    """Copies share state if some value is as recorded whenever one plays alone, and never when
    the other plays beside it. A random value passes that less than once in ten million.

    The runs follow the Thue-Morse sequence, which no walk through a data set keeps time with.
    """
    suspects = _differences(fresh, record, len(record.steps), other)
    if not suspects.any():
        return Interference(repeats=True, is_shared=False)
    for run in range(_RUNS):
        length = 1 + np.flatnonzero(suspects.any(axis=1)).max()
        is_disturbed = run.bit_count() % 2 == 1
        with suppress(TrainingError):
            begin(fresh)
        differences = _differences(fresh, record, length, other if is_disturbed else None)
        suspects = suspects[:length] & (differences if is_disturbed else ~differences)
        if not suspects.any():
            return Interference(repeats=False, is_shared=False)
    return Interference(repeats=True, is_shared=True)


def _differences(envs: EnvBatch, record: Record, length: int, other: EnvBatch | None) -> Array:
    """A flag for each byte of each outcome. All are set from an error on."""
    found = np.ones((length, len(record.steps[0].outcome)), bool)
    rng = np.random.default_rng(1)
    with suppress(TrainingError):
        for index, (actions, outcome) in enumerate(record.steps[:length]):
            if other:  # Drawing from the global generators changes only the luck, so hide that.
                with seeding.own_globals(index) if record.draws_globally else nullcontext():
                    _disturb(other, rng, index)
            found[index] = move_on(envs, envs.step(actions)) != outcome
            if envs.spaces.masks and found[index].any():
                break  # The recorded actions may no longer be legal.
    return found


def _disturb(other: EnvBatch, rng: np.random.Generator, index: int) -> None:
    if index < _OTHER_RESETS:
        other.start([None if index else 0])
    move_on(other, other.step(other.spaces.random_actions(other.buffers.observations, rng)))


def _bytes_of(envs: EnvBatch, *arrays: Array) -> Array:
    """Of the first copy's rows."""
    rows = envs.spaces.agents or 1
    return np.frombuffer(b"".join(each[:rows].tobytes() for each in arrays), np.uint8)
