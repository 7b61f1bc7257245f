"""Gathering a batch from SAC's replay, as `Sampler` does."""

from typing import NamedTuple

import numpy as np

from rlyard_core.accelerators.fused.jit import Flags, Indices, Matrix, Vector, kernel
from rlyard_core.accelerators.fused.kernels.acting import clipped, standardize
from rlyard_core.accelerators.fused.kernels.arithmetic import copy, require


class Ring(NamedTuple):
    """The replay's columns, with a row for each slot, and how they are read."""

    observations: Matrix
    successors: Matrix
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
def _reward(ring: Ring, slot: int, deviation: float) -> float:
    """As `Normalizers.scale_rewards` gives it. A deviation of 0 leaves it unscaled."""
    reward = float(np.sign(ring.rewards[slot]) if ring.clips_rewards else ring.rewards[slot])
    return clipped(reward / deviation) if deviation else reward


@kernel
def _follow(ring: Ring, first: int, written: int, deviation: float) -> tuple[int, float, float]:
    """The slot n steps on, the rewards on the way, and the discount of what comes after."""
    capacity, last, discount = len(ring.rewards), first, ring.gamma
    rewards = _reward(ring, first % capacity, deviation)
    for _ in range(ring.n_step - 1):
        if ring.ended[last % capacity] or last // ring.rows == written - 1:
            break
        last += ring.rows
        rewards += discount * _reward(ring, last % capacity, deviation)
        discount *= ring.gamma
    return last % capacity, rewards, 0.0 if ring.terminated[last % capacity] else discount


@kernel
def gather(
    ring: Ring,
    slots: Indices,
    written: int,
    mean: Vector,
    scale: Vector,
    deviation: float,
    batch: Transitions,
) -> None:
    require(len(slots) == len(batch.rewards))
    require(len(ring.picks) > 0 or ring.actions.shape[1] == batch.actions.shape[1])
    for row in range(len(slots)):
        first = slots[row] % len(ring.rewards)
        last, batch.rewards[row], batch.discounts[row] = _follow(
            ring, slots[row], written, deviation
        )
        standardize(ring.observations[first], mean, scale, batch.observations[row])
        standardize(ring.successors[last], mean, scale, batch.successors[row])
        if len(ring.picks):
            batch.actions[row, 0] = ring.picks[first]
        else:
            copy(ring.actions[first], batch.actions[row])
