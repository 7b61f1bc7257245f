"""Which library multiplies matrices: SciPy's BLAS, or for large ones on Intel's processors, MKL."""

from numba.extending import get_cython_function_address

from rlyard_core import machine
from rlyard_core.accelerators.torch_internals import mkl_sgemm_address

_WORTH_MKL = 4_000_000  # Multiplications in one product.


def sgemm_address(multiplications: int = 0) -> int:
    """MKL's rounding depends on alignment, so name a size only for operands in torch's memory."""
    is_for_mkl = multiplications >= _WORTH_MKL and machine.mkl_is_quickest()
    in_scipy = int(get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
    return (is_for_mkl and mkl_sgemm_address()) or in_scipy
