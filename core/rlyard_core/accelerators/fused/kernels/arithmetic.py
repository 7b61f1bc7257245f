"""Loops over one vector, written so that the compiler turns them into SIMD instructions."""

from rlyard_core.accelerators.fused.jit import Vector, f32, kernel, reduction

# tanh(x) / x as a ratio of polynomials in x^2, fitted on [0, 9] for the least relative error.
# In float32 that is under 4e-7, and beyond 9 tanh is 1. The C library's does not run in vectors.
_P1, _P2, _P3, _P4 = map(f32, (0.1338398, 0.0034989961, 2.0661264e-05, 1.3419825e-08))
_Q1, _Q2, _Q3, _Q4 = map(f32, (0.467173, 0.025890207, 0.00032910384, 7.8047304e-07))
_TANH_REACH, _ONE = f32(9), f32(1)


@kernel
def require(is_true: bool) -> None:
    if not is_true:
        raise ValueError("A kernel was given arrays whose shapes do not fit each other.")


@reduction
def dot(first: Vector, second: Vector) -> float:
    """Over the length of the first."""
    total = f32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total  # type: ignore[no-any-return]


@reduction
def mean(values: Vector) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@kernel
def copy(source: Vector, target: Vector) -> None:
    """Into the start of the target."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def fill(target: Vector, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@kernel
def add_scaled(source: Vector, factor: float, target: Vector) -> None:
    """Over the length of the target."""
    scale = f32(factor)
    for i in range(len(target)):
        target[i] += scale * source[i]


@kernel
def relu(values: Vector) -> None:
    """A choice would compile to a masked store, which is slow on AMD's processors."""
    for i in range(len(values)):
        values[i] *= f32(values[i] > 0)


@kernel
def tanh(values: Vector) -> None:
    for i in range(len(values)):
        x = values[i]
        s = x * x
        above = _ONE + s * (_P1 + s * (_P2 + s * (_P3 + s * _P4)))
        below = _ONE + s * (_Q1 + s * (_Q2 + s * (_Q3 + s * _Q4)))
        y = x * above / below
        y = _ONE if (y > _ONE) | (x > _TANH_REACH) else y
        values[i] = -_ONE if (y < -_ONE) | (x < -_TANH_REACH) else y
