"""Process-wide settings that training needs, put back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def training_numerics(threads: int) -> Iterator[None]:
    """Fix the thread count, on which both speed and the rounding of sums depend."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
