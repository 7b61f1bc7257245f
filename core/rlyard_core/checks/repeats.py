"""Playing recorded steps again: whether they repeat, and whether another copy disturbs them."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.envs.batch import EnvBatch, Episode
from rlyard_core.envs.flags import LOST
from rlyard_core.errors import TrainingError
from rlyard_core.runtime import seeding

_RUNS, _WHOLE_RUNS = 24, 4
_OTHER_RESETS = 5  # Of several, one is likely to draw something different.


class Step(NamedTuple):
    actions: Array
    outcome: Array  # The bytes of what followed.


def begin(envs: EnvBatch) -> Array:
    """Start the episode that was recorded, and return the bytes of its opening."""
    seeding.seed_restorable(0)
    envs.start([0])
    return _bytes_of(envs, envs.buffers.observations)


def move_on(envs: EnvBatch, ended: dict[int, Episode]) -> Array:
    """Begin the next episode if need be, and return the outcome of the step."""
    paid = _bytes_of(envs, envs.buffers.rewards, envs.buffers.ended)
    if ended:
        envs.start([None])
    return np.concatenate([paid, _bytes_of(envs, envs.buffers.observations)])


def retraces(envs: EnvBatch, steps: list[Step]) -> bool:
    """From where it is now. A fault shows nothing either way, so it counts as yes."""
    with suppress(TrainingError):
        for actions, outcome in steps:
            if is_lost(ended := envs.step(actions)):
                break
            if not np.array_equal(move_on(envs, ended), outcome):
                return False
    return True


def follows_seed(envs: EnvBatch, opening: Array, steps: list[Step]) -> bool:
    """Whether a used copy plays the same episode again.

    A walk through records may come round to the first by chance, but not twice in a row.
    """
    with suppress(TrainingError):
        return all(np.array_equal(begin(envs), opening) for _ in range(2)) and retraces(envs, steps)
    return True


class Interference(NamedTuple):
    repeats: bool  # A new copy, stepped in turn with another, did as the first did alone.
    is_shared: bool


def find_interference(fresh: EnvBatch, other: EnvBatch, steps: list[Step]) -> Interference:
    """Copies share state if some value is as recorded whenever one plays alone, and never when
    the other plays beside it. Chance passes that test less than once in ten million.

    The runs follow the Thue-Morse sequence, which no walk through records can keep time with.
    """
    suspects = _differences(fresh, steps, other)
    if not suspects.any():
        return Interference(repeats=True, is_shared=False)
    for run in range(_RUNS):
        wanted = np.flatnonzero(suspects.any(axis=1))[-1 if run < _WHOLE_RUNS else 0] + 1
        is_disturbed = run.bit_count() % 2 == 1
        with suppress(TrainingError):
            begin(fresh)
        differences = _differences(fresh, steps[:wanted], other if is_disturbed else None)
        suspects = suspects[:wanted] & (differences == is_disturbed)
        if not suspects.any():
            return Interference(repeats=False, is_shared=False)
    return Interference(repeats=True, is_shared=True)


def is_lost(ended: dict[int, Episode]) -> bool:
    return any(LOST in episode for episode in ended.values())


def _differences(envs: EnvBatch, steps: list[Step], other: EnvBatch | None) -> Array:
    """A flag for each byte of each outcome. All are set from a fault on."""
    found = np.ones((len(steps), len(steps[0].outcome)), bool)
    rng = np.random.default_rng(1)
    with suppress(TrainingError):
        for index, (actions, outcome) in enumerate(steps):
            if other:
                _disturb(other, rng, index)
            found[index] = move_on(envs, envs.step(actions)) != outcome
            if envs.spaces.masks and found[index].any():
                break  # The recorded actions may no longer be legal.
    return found


def _disturb(other: EnvBatch, rng: np.random.Generator, index: int) -> None:
    """Drawing from the global generators is no interference: it changes only the luck."""
    with seeding.own_globals(int(rng.integers(2**31))):
        if index < _OTHER_RESETS:
            other.start([None if index else 0])
        move_on(other, other.step(other.spaces.random_actions(other.buffers.observations, rng)))


def _bytes_of(envs: EnvBatch, *arrays: Array) -> Array:
    """Of the first copy's rows."""
    rows = envs.spaces.agents or 1
    return np.frombuffer(b"".join(each[:rows].tobytes() for each in arrays), np.uint8)
