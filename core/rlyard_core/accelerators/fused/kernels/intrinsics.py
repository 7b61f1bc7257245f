"""The few operations that Numba lacks, in LLVM's own terms: SIMD values, and a call to Fortran."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as untyped_intrinsic
from numba.extending import models, register_model

LANES = 16  # LLVM splits a value into as many registers as the processor needs.

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = untyped_intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_CHAR, _INT, _REAL, _DATA = types.int8, types.int32, types.float32, types.voidptr
_SGEMM = (_CHAR, _CHAR, _INT, _INT, _INT, _REAL, _DATA, _INT, _DATA, _INT, _REAL, _DATA, _INT)


class _LanesType(types.Type):
    """That many float32."""


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


@intrinsic
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def multiply_add(_: Any, array: Any, offset: Any, lanes: Any, total: Any) -> Any:
    """`array.flat[offset] * lanes + total`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = builder.load(_address(context, builder, array, *values[:2]))
        first = builder.insert_element(ir.Constant(_VECTOR, None), factor, cgutils.int32_t(0))
        everywhere = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        product = builder.fmul(factors, values[2], flags=["contract"])
        return builder.fadd(product, values[3], flags=["contract"])

    return _LANES(array, types.intp, lanes, total), generate


@intrinsic
def call_sgemm(_: Any, address: Any, arguments: Any) -> Any:
    """Fortran takes every argument by reference. `np.dot` could neither add, nor use MKL."""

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
