"""Process-wide settings that training needs, put back afterwards."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import scipy.linalg  # noqa: F401  The kernels use its BLAS, which can be limited only once loaded.
import torch
from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _blas(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def training_numerics(threads: int, *, in_blas: bool = False) -> Iterator[None]:
    """Fix the thread count, on which both speed and the rounding of sums depend.

    Either torch gets the threads or BLAS does. Each library's idle threads spin, so with both
    pools on the same cores, an update takes thirty times as long.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1 if in_blas else threads)
    try:
        with _blas(len(sys.modules)).limit(limits=threads if in_blas else 1):
            yield
    finally:
        torch.set_num_threads(before)
