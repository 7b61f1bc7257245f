"""Matrix products, by the library that is quickest at their size on this processor."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlyard_core import machine
from rlyard_core.accelerators.fused.activations import LARGE
from rlyard_core.arrays import Array

# Writes the product of the first two into the third, and returns that.
Multiply = Callable[[Array, Array, Array], Array]

_WORTH_TORCH = 4_000_000  # Multiplications. With fewer, the call costs more than MKL saves.


def choose_product(rows: int, inputs: int, outputs: int) -> Multiply:
    """For all three products of a layer."""
    if outputs == 1 or rows * max(outputs, inputs) < LARGE:
        return np.ndarray.dot  # Quicker to call and better at vectors, but clears its output first.
    is_worth_torch = rows * inputs * outputs >= _WORTH_TORCH
    return _by_mkl if is_worth_torch and machine.mkl_is_quickest() else np.matmul


def _by_mkl(left: Array, right: Array, product: Array) -> Array:
    torch.mm(_placed(left), _placed(right), out=torch.from_numpy(product))
    return product


def _placed(array: Array) -> Tensor:
    """MKL's rounding depends on alignment, which only torch's memory keeps from run to run."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return torch.from_numpy(array) if isinstance(owner, Tensor) else torch.tensor(array)
