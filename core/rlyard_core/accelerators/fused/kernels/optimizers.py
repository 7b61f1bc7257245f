"""Adam and RMSprop, each in one pass over memory. `algorithms/optimizer.py` has the equations."""

import math
from typing import NamedTuple

from rlyard_core.accelerators.fused.jit import Indices, Vector, entry_point, f32, kernel
from rlyard_core.accelerators.fused.kernels.arithmetic import dot
from rlyard_core.algorithms.optimizer import NEGLIGIBLE

ADAM, RMSPROP, RMSPROP_TF = range(3)
_BLOCK = 4096  # Squares that are summed in float32.


class OptimizerState(NamedTuple):
    """With empty vectors, it stands for a group of parameters that takes no step."""

    weights: Vector
    gradients: Vector
    mean: Vector  # Adam's alone.
    square: Vector
    steps: Indices  # One number.
    rule: int
    mean_decay: float
    square_decay: float
    eps: float


@kernel
def _adam(state: OptimizerState, rate: float, shortening: float) -> None:
    weights, gradients, means, squares = state.weights, state.gradients, state.mean, state.square
    steps = float(state.steps[0])
    size = f32(rate / (1 - state.mean_decay**steps))
    unbias = f32(1 / (1 - state.square_decay**steps))
    old_mean, new_mean = f32(state.mean_decay), f32(1 - state.mean_decay)
    old_square, new_square = f32(state.square_decay), f32(1 - state.square_decay)
    factor, eps, tiny = f32(shortening), f32(state.eps), f32(NEGLIGIBLE)
    for i in range(len(weights)):
        gradient = factor * gradients[i]
        mean = old_mean * means[i] + new_mean * gradient
        square = old_square * squares[i] + new_square * (gradient * gradient)
        means[i] = f32(0) if abs(mean) < tiny else mean
        squares[i] = f32(0) if square < tiny else square
        weights[i] -= size * mean / (math.sqrt(square * unbias) + eps)


@kernel
def _rmsprop(state: OptimizerState, rate: float, shortening: float) -> None:
    weights, gradients, squares = state.weights, state.gradients, state.square
    old_square, new_square = f32(state.square_decay), f32(1 - state.square_decay)
    size, factor, tiny = f32(rate), f32(shortening), f32(NEGLIGIBLE)
    inside = f32(state.eps if state.rule == RMSPROP_TF else 0)
    outside = f32(state.eps) - inside
    for i in range(len(weights)):
        gradient = factor * gradients[i]
        # The step uses this value, and not one read back, which another A3C actor may have written.
        square = old_square * squares[i] + new_square * (gradient * gradient)
        squares[i] = f32(0) if square < tiny else square
        weights[i] -= size * gradient / (math.sqrt(square + inside) + outside)


@entry_point
def gradient_norm(state: OptimizerState) -> float:
    total = 0.0
    for start in range(0, len(state.gradients), _BLOCK):
        block = state.gradients[start : start + _BLOCK]
        total += dot(block, block)
    return math.sqrt(total)


@entry_point
def shortening_of(norm: float, limit: float) -> float:
    """What a gradient is multiplied by, to be no longer than the limit."""
    return limit / (norm + 1e-6) if norm > limit else 1.0


@entry_point
def step(state: OptimizerState, rate: float, shortening: float) -> None:
    state.steps[0] += 1
    if state.rule == ADAM:
        _adam(state, rate, shortening)
    else:
        _rmsprop(state, rate, shortening)
