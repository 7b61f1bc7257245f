"""The three matrix products of a linear layer. `sgemm` is the address of that BLAS routine.

BLAS first copies its operands into panels, which for a thin one takes longer than the product.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlyard_core.accelerators.fused.jit import Matrix, Vector, f32, kernel
from rlyard_core.accelerators.fused.kernels.arithmetic import add_scaled, copy, dot, fill

_THIN = 2
_PLAIN, _TRANSPOSED = ord("N"), ord("T")

_CHAR, _INT, _REAL, _DATA = types.int8, types.int32, types.float32, types.voidptr
_SGEMM = (_CHAR, _CHAR, _INT, _INT, _INT, _REAL, _DATA, _INT, _DATA, _INT, _REAL, _DATA, _INT)


@intrinsic  # type: ignore[untyped-decorator]
def _call_sgemm(_: Any, address: Any, arguments: Any) -> Any:
    """Call Fortran, which takes every argument by reference. `np.dot` cannot add, or use MKL."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        references = []
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, _SGEMM, strict=True)
        for value, found, wanted in given:
            if wanted is _DATA:
                references.append(context.make_array(found)(context, builder, value).data)
            else:
                converted = context.cast(builder, value, found, wanted)
                references.append(cgutils.alloca_once_value(builder, converted))
        routine = ir.FunctionType(ir.VoidType(), [each.type for each in references])
        builder.call(builder.inttoptr(values[0], routine.as_pointer()), references)

    return types.void(address, arguments), generate


@kernel
def _multiply(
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
    operands = right, right.shape[1], left, left.shape[1], kept, product, columns
    _call_sgemm(sgemm, sizes + operands)


@kernel
def affine(sgemm: int, inputs: Matrix, weight: Matrix, bias: Vector, outputs: Matrix) -> None:
    """outputs = inputs weight' + bias. Inputs may have more columns, which are passed over."""
    if min(len(inputs), len(weight)) <= _THIN:
        for row in range(len(inputs)):
            for unit in range(len(weight)):
                outputs[row, unit] = bias[unit] + dot(weight[unit], inputs[row])
        return
    for row in range(len(inputs)):
        copy(bias, outputs[row])
    _multiply(sgemm, inputs, _PLAIN, weight, _TRANSPOSED, weight.shape[1], 1.0, outputs)


@kernel
def weight_gradient(sgemm: int, inputs: Matrix, d_outputs: Matrix, d_weight: Matrix) -> None:
    """d_weight = d_outputs' inputs."""
    if len(d_weight) > _THIN:
        _multiply(sgemm, d_outputs, _TRANSPOSED, inputs, _PLAIN, len(d_outputs), 0.0, d_weight)
        return
    for unit in range(len(d_weight)):
        fill(d_weight[unit], 0.0)
        for row in range(len(d_outputs)):
            add_scaled(inputs[row], d_outputs[row, unit], d_weight[unit])


@kernel
def input_gradient(sgemm: int, weight: Matrix, d_outputs: Matrix, d_inputs: Matrix) -> None:
    """d_inputs = d_outputs weight."""
    if len(weight) > 1:
        _multiply(sgemm, d_outputs, _PLAIN, weight, _PLAIN, len(weight), 0.0, d_inputs)
        return
    for row in range(len(d_outputs)):
        d_output = d_outputs[row, 0]
        for column in range(weight.shape[1]):
            d_inputs[row, column] = d_output * weight[0, column]
