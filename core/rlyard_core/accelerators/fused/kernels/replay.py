"""Gathering a batch from SAC's replay, as `Sampler` does."""

from typing import NamedTuple

import numpy as np

from rlyard_core.accelerators.fused.jit import Flags, Indices, Matrix, Vector, kernel
from rlyard_core.accelerators.fused.kernels.acting import clipped, standardize
from rlyard_core.accelerators.fused.kernels.arithmetic import copy, fill, require


class Ring(NamedTuple):
    """The replay's columns, with a row for each slot, and how they are read."""

    observations: Matrix
    successors: Matrix
    kept: Indices  # As in `Packing`.
    actions: Matrix  # Empty, if an action is an index.
    picks: Indices  # Empty, if it is not.
    rewards: Vector
    ended: Flags
    terminated: Flags
    rows: int  # The slots of one step.
    n_step: int
    gamma: float
    clips_rewards: bool


class Transitions(NamedTuple):
    """`ReplayBatch`, with the types that kernels need."""

    observations: Matrix
    actions: Matrix
    rewards: Vector
    successors: Matrix
    discounts: Vector


@kernel
def _reward(ring: Ring, slot: int, unit: float) -> float:
    """As `Normalizers.scale_rewards` gives it. A unit of 0 leaves it unscaled."""
    reward = float(np.sign(ring.rewards[slot]) if ring.clips_rewards else ring.rewards[slot])
    return clipped(reward / unit) if unit else reward


@kernel
def _follow(ring: Ring, first: int, written: int, unit: float) -> tuple[int, float, float]:
    """The slot n steps on, the rewards on the way, and the discount of what comes after."""
    capacity, last, discount = len(ring.rewards), first, ring.gamma
    rewards = _reward(ring, first % capacity, unit)
    for _ in range(ring.n_step - 1):
        if ring.ended[last % capacity] or last // ring.rows == written - 1:
            break
        last += ring.rows
        rewards += discount * _reward(ring, last % capacity, unit)
        discount *= ring.gamma
    return last % capacity, rewards, 0.0 if ring.terminated[last % capacity] else discount


@kernel
def _show(packed: Vector, kept: Indices, mean: Vector, scale: Vector, shown: Vector) -> None:
    if len(packed) == len(shown):
        standardize(packed, mean, scale, shown)
        return
    require(len(kept) <= len(packed) and len(mean) == len(scale) and len(mean) in (0, len(shown)))
    fill(shown, 0.0)
    for column in packed[len(kept) :]:
        require(0 <= column < len(shown))
        shown[int(column)] = 1
    for place, at in enumerate(kept):
        shown[at] = clipped((packed[place] - mean[at]) * scale[at]) if len(mean) else packed[place]


@kernel
def gather(
    ring: Ring,
    slots: Indices,
    written: int,
    mean: Vector,
    scale: Vector,
    unit: float,
    batch: Transitions,
) -> None:
    require(len(slots) == len(batch.rewards))
    require(len(ring.picks) > 0 or ring.actions.shape[1] == batch.actions.shape[1])
    for row in range(len(slots)):
        first = slots[row] % len(ring.rewards)
        last, batch.rewards[row], batch.discounts[row] = _follow(ring, slots[row], written, unit)
        _show(ring.observations[first], ring.kept, mean, scale, batch.observations[row])
        _show(ring.successors[last], ring.kept, mean, scale, batch.successors[row])
        if len(ring.picks):
            batch.actions[row, 0] = ring.picks[first]
        else:
            copy(ring.actions[first], batch.actions[row])
