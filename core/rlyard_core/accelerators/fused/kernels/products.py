"""The three matrix products of a linear layer.

BLAS first copies its operands into panels, which pays only for large ones. So small products are
computed where they lie: in tiles that stay in registers, or, if they are too thin, row by row.
"""

from typing import NamedTuple

from rlyard_core.accelerators.fused.jit import Matrix, Vector, f32, kernel
from rlyard_core.accelerators.fused.kernels.arithmetic import copy, dot
from rlyard_core.accelerators.fused.kernels.intrinsics import (
    LANES,
    call_sgemm,
    load,
    multiply_add,
    store,
    zeros,
)

_THIN = 2
_TILE_ROWS = 4
_PLAIN, _TRANSPOSED = ord("N"), ord("T")


class Linear(NamedTuple):
    weight: Matrix  # (outputs, inputs)
    bias: Vector
    transposed: Matrix  # Space of shape (inputs, outputs), if the layer is small.
    is_small: bool
    sgemm: int  # The address of that BLAS routine.


@kernel
def _by_blas(
    sgemm: int,
    left: Matrix,
    left_form: int,
    right: Matrix,
    right_form: int,
    depth: int,
    kept: float,
    product: Matrix,
) -> None:
    """product = left right + kept product. Fortran sees each transposed, so the two swap."""
    rows, columns = product.shape
    sizes = right_form, left_form, columns, rows, depth, f32(1)
    call_sgemm(sgemm, (*sizes, right, right.shape[1], left, left.shape[1], kept, product, columns))


@kernel
def _by_tiles(left: Matrix, left_form: int, right: Matrix, bias: Vector, product: Matrix) -> None:
    """product = left right + bias, for at least `LANES` columns. The bias may be empty.

    At an edge, a tile overlaps its neighbour, and computes some values again.
    """
    rows, columns = product.shape
    down, along = (left.shape[1], 1) if left_form == _PLAIN else (1, left.shape[1])
    for a in range(0, rows, _TILE_ROWS):
        b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
        for start in range(0, columns, LANES):
            column = min(start, columns - LANES)
            first = second = third = fourth = load(bias, column) if len(bias) else zeros()
            for k in range(len(right)):
                lanes = load(right, k * right.shape[1] + column)
                first = multiply_add(left, a * down + k * along, lanes, first)
                second = multiply_add(left, b * down + k * along, lanes, second)
                third = multiply_add(left, c * down + k * along, lanes, third)
                fourth = multiply_add(left, d * down + k * along, lanes, fourth)
            store(product, a * columns + column, first)
            store(product, b * columns + column, second)
            store(product, c * columns + column, third)
            store(product, d * columns + column, fourth)


@kernel
def _transpose(source: Matrix, target: Matrix) -> None:
    for row in range(len(target)):
        for column in range(len(source)):
            target[row, column] = source[column, row]


@kernel
def affine(layer: Linear, inputs: Matrix, outputs: Matrix) -> None:
    """outputs = inputs weight' + bias. Inputs may have more columns, which are passed over."""
    weight, bias, rows = layer.weight, layer.bias, len(inputs)
    if min(rows, len(weight)) <= _THIN:
        for row in range(rows):
            for unit in range(len(weight)):
                outputs[row, unit] = bias[unit] + dot(weight[unit], inputs[row])
    elif layer.is_small and len(weight) >= LANES:
        _transpose(weight, layer.transposed)
        _by_tiles(inputs, _PLAIN, layer.transposed, bias, outputs)
    else:
        for row in range(rows):
            copy(bias, outputs[row])
        _by_blas(layer.sgemm, inputs, _PLAIN, weight, _TRANSPOSED, weight.shape[1], 1.0, outputs)


@kernel
def weight_gradient(layer: Linear, inputs: Matrix, d_outputs: Matrix, d_weight: Matrix) -> None:
    """d_weight = d_outputs' inputs."""
    no_bias = layer.bias[:0]
    if layer.is_small and d_weight.shape[1] >= LANES:
        _by_tiles(d_outputs, _TRANSPOSED, inputs, no_bias, d_weight)
    elif layer.is_small and len(d_weight) >= LANES:
        _by_tiles(inputs, _TRANSPOSED, d_outputs, no_bias, layer.transposed)
        _transpose(layer.transposed, d_weight)
    else:
        _by_blas(layer.sgemm, d_outputs, _TRANSPOSED, inputs, _PLAIN, len(inputs), 0.0, d_weight)


@kernel
def input_gradient(layer: Linear, d_outputs: Matrix, d_inputs: Matrix) -> None:
    """d_inputs = d_outputs weight."""
    weight = layer.weight
    if layer.is_small and weight.shape[1] >= LANES:
        _by_tiles(d_outputs, _PLAIN, weight, layer.bias[:0], d_inputs)
    else:
        _by_blas(layer.sgemm, d_outputs, _PLAIN, weight, _PLAIN, len(weight), 0.0, d_inputs)
