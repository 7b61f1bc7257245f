"""From a rollout to advantages and returns. `maths/returns.py` has the equations."""

import math

from rlyard_core.accelerators.fused.jit import FlagMatrix, Matrix, Vector, entry_point, kernel
from rlyard_core.accelerators.fused.kernels.arithmetic import require
from rlyard_core.accelerators.fused.kernels.layers import Network, forward
from rlyard_core.maths.statistics import LEAST_SPREAD


@kernel
def _predict(critic: Network, observations: Matrix, unit: float, values: Vector) -> None:
    """A unit of 0 stands for having no critic."""
    for start in range(0, len(observations), critic.capacity):
        end = min(start + critic.capacity, len(observations))
        found = forward(critic, observations[start:end]) if unit else observations
        for row in range(start, end):
            values[row] = unit * found[row - start, 0] if unit else 0.0


@kernel
def _spread(samples: Matrix, counts: FlagMatrix) -> float:
    """The sum of their squared deviations."""
    steps, rows = samples.shape
    total = count = squares = 0.0
    for t in range(steps):
        for row in range(rows):
            total, count = total + counts[t, row] * samples[t, row], count + counts[t, row]
    for t in range(steps):
        for row in range(rows):
            squares += counts[t, row] * (samples[t, row] - total / count) ** 2
    return squares


@entry_point
def estimate(
    critic: Network,
    gamma: float,
    gae_lambda: float,
    values: Vector,
    value_unit: float,
    visited: Matrix,
    cut_observations: Matrix,
    rewards: Matrix,
    terminated: FlagMatrix,
    ended: FlagMatrix,
    present: FlagMatrix,
    advantages: Matrix,
    returns: Matrix,
) -> float:
    """Writes the last two, and returns the explained variance, or NaN if the returns are constant.

    `values` is space for those of the visited observations, and then of the cut ones.
    """
    steps, rows = shape = rewards.shape
    require(terminated.shape == ended.shape == present.shape == shape)
    require(advantages.shape == returns.shape == shape and len(visited) == (steps + 1) * rows)
    last_cut = len(visited) + len(cut_observations) - 1
    require(last_cut < len(values))
    _predict(critic, visited, value_unit, values)
    _predict(critic, cut_observations, value_unit, values[len(visited) :])
    for t in range(steps - 1, -1, -1):
        for row in range(rows - 1, -1, -1):
            value, next_value = values[t * rows + row], values[(t + 1) * rows + row]
            if ended[t, row] and not terminated[t, row]:
                require(last_cut >= len(visited))
                next_value, last_cut = values[last_cut], last_cut - 1
            advantage = rewards[t, row] - value + gamma * next_value * (not terminated[t, row])
            if t + 1 < steps and not ended[t, row]:
                advantage += gamma * gae_lambda * advantages[t + 1, row]
            advantages[t, row], returns[t, row] = advantage, advantage + value
    spread = _spread(returns, present)
    return 1 - _spread(advantages, present) / spread if spread > LEAST_SPREAD else math.nan
