"""What follows a layer's product: its bias and its activation, both applied in place."""

import numpy as np
import torch

from rlyard_core.accelerators.torch_internals import add_relu, threshold_backward
from rlyard_core.arrays import Array

# From this many values on, a pass over memory costs more than the call that makes it.
LARGE = 8192

_ZERO, _ONE = np.float32(0), np.float32(1)


class Identity:
    def __init__(self, bias: Array) -> None:
        self._bias = bias

    def forward(self, values: Array) -> None:
        values += self._bias

    def backward(self, d_outputs: Array, outputs: Array, scratch: Array) -> None:
        pass


class Tanh(Identity):
    def forward(self, values: Array) -> None:
        values += self._bias
        np.tanh(values, values)

    def backward(self, d_outputs: Array, outputs: Array, scratch: Array) -> None:
        squares = np.multiply(outputs, outputs, scratch)
        d_outputs *= np.subtract(_ONE, squares, squares)


class Relu(Identity):
    """torch needs one pass where NumPy needs two, but takes longer to begin."""

    def forward(self, values: Array) -> None:
        if values.size < LARGE:
            values += self._bias
            np.maximum(values, _ZERO, out=values)
        else:
            add_relu(torch.from_numpy(values), torch.from_numpy(self._bias))

    def backward(self, d_outputs: Array, outputs: Array, scratch: Array) -> None:
        d_tensor = torch.from_numpy(d_outputs)
        threshold_backward(d_tensor, torch.from_numpy(outputs), 0, grad_input=d_tensor)


ACTIVATIONS = {None: Identity, "tanh": Tanh, "relu": Relu}
