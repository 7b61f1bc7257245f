"""From observations to actions: normalise, run the policy, sample, and store."""

from typing import NamedTuple

from rlyard_core.accelerators.fused.jit import (
    FlagMatrix,
    Flags,
    IndexMatrix,
    Matrices,
    Matrix,
    Vector,
    entry_point,
    kernel,
)
from rlyard_core.accelerators.fused.kernels.arithmetic import copy, require
from rlyard_core.accelerators.fused.kernels.distributions import Distribution, action_width, sample
from rlyard_core.accelerators.fused.kernels.layers import Network, forward
from rlyard_core.policies.normalization import CLIP

_CLIP = float(CLIP)


class Policy(NamedTuple):
    """An observation is the network's inputs, and then the action mask if there is one."""

    network: Network
    distribution: Distribution
    observation_size: int
    noise_size: int


class LatestStep(NamedTuple):
    """`StepBuffers`, with the types that kernels need."""

    observations: Matrix
    starts: Flags
    present: Flags
    successors: Matrix
    rewards: Vector
    ended: Flags
    terminated: Flags


class RolloutBuffers(NamedTuple):
    """Of shape (steps, rows, ...). Observations and starts have one more step."""

    observations: Matrices
    acted_on: Matrices  # The first numbers of each, before they were standardised.
    starts: FlagMatrix
    present: FlagMatrix
    successors: Matrices
    rewards: Matrix
    ended: FlagMatrix
    terminated: FlagMatrix
    noise: Matrices
    actions: Matrices
    picks: IndexMatrix  # The same as integers, if an action is one index. Otherwise empty.


@kernel
def clipped(score: float) -> float:
    return _CLIP if score > _CLIP else -_CLIP if score < -_CLIP else score


@kernel
def standardize(raw: Vector, mean: Vector, scale: Vector, shown: Vector) -> None:
    """As `Standardizer` does. With no statistics, it only copies."""
    require(len(shown) == len(raw) and len(scale) == len(mean) and len(mean) in (0, len(raw)))
    if len(mean) == 0:
        copy(raw, shown)
    for i in range(len(mean)):
        shown[i] = clipped((raw[i] - mean[i]) * scale[i])


@kernel
def _choose(policy: Policy, observations: Matrix, noise: Matrix, actions: Matrix) -> None:
    network, rows = policy.network, len(observations)
    require(observations.shape[1] == policy.observation_size)
    require(noise.shape == (rows, policy.noise_size))
    require(actions.shape == (rows, action_width(policy.distribution)))
    for start in range(0, rows, network.capacity):
        outputs = forward(network, observations[start : start + network.capacity])
        for row in range(start, start + len(outputs)):
            allowed = observations[row][network.inputs :]
            sample(policy.distribution, outputs[row - start], noise[row], allowed, actions[row])


@entry_point
def act(
    policy: Policy,
    observations: Matrix,
    mean: Vector,
    scale: Vector,
    noise: Matrix,
    shown: Matrix,
    actions: Matrix,
) -> None:
    """Writes the standardised observations into `shown`, and the actions."""
    require(len(shown) == len(observations))
    for row in range(len(observations)):
        standardize(observations[row], mean, scale, shown[row])
    _choose(policy, shown, noise, actions)


@entry_point
def act_and_store(
    policy: Policy, mean: Vector, scale: Vector, now: LatestStep, rollout: RolloutBuffers, t: int
) -> None:
    """Store what came of step t - 1, and choose the actions of step t if the rollout has one."""
    steps, rows = rollout.rewards.shape
    require(0 <= t <= steps and len(now.rewards) == rows)
    for row in range(rows):
        standardize(now.observations[row], mean, scale, rollout.observations[t, row])
        rollout.starts[t, row] = now.starts[row]
        if t > 0:
            copy(now.successors[row], rollout.successors[t - 1, row])
            rollout.rewards[t - 1, row] = now.rewards[row]
            rollout.ended[t - 1, row] = now.ended[row]
            rollout.terminated[t - 1, row] = now.terminated[row]
    if t < steps:
        _choose(policy, rollout.observations[t], rollout.noise[t], rollout.actions[t])
        for row in range(rows):
            rollout.present[t, row] = now.present[row]
            copy(now.observations[row][: rollout.acted_on.shape[2]], rollout.acted_on[t, row])
            if len(rollout.picks):
                rollout.picks[t, row] = rollout.actions[t, row, 0]
