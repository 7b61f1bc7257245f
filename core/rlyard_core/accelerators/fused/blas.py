"""Which library multiplies matrices: SciPy's BLAS, or for large ones on Intel's processors, MKL."""

import ctypes
from functools import cache

import torch
from numba.extending import get_cython_function_address

from rlyard_core import machine

_WORTH_MKL = 4_000_000  # Multiplications in one product.


def sgemm_address(multiplications: int = 0) -> int:
    """MKL's rounding depends on alignment, so name a size only for operands in torch's memory."""
    is_for_mkl = multiplications >= _WORTH_MKL and machine.mkl_is_quickest()
    return (is_for_mkl and _in_mkl()) or _in_scipy()


@cache
def _in_scipy() -> int:
    return int(get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


@cache
def _in_mkl() -> int | None:
    routine = getattr(ctypes.CDLL(torch._C.__file__), "sgemm_", None)
    return routine and ctypes.cast(routine, ctypes.c_void_p).value
