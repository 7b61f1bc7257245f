"""Linear layers and activations, forwards and backwards."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.arrays import Array
from rlyard_core.networks.mlp import Mlp, linears

_ONE = np.float32(1)
_MASK_WHERE_OFF = torch.ops.aten.threshold_backward.grad_input


def values_of(parameter: Tensor) -> Array:
    return parameter.detach().numpy()


def gradients_of(parameter: Tensor) -> Array:
    assert parameter.grad is not None, "flatten a module before giving it to a back end"
    return parameter.grad.numpy()


class _Buffers(NamedTuple):
    outputs: Array
    d_inputs: Array
    scratch: Array
    ones: Array


class _Tanh:
    def forward(self, values: Array) -> None:
        np.tanh(values, values)

    def backward(self, d_outputs: Array, outputs: Array, scratch: Array) -> None:
        squares = np.multiply(outputs, outputs, scratch)
        d_outputs *= np.subtract(_ONE, squares, squares)


class _Relu:
    """torch does each of these in one vectorised pass, which NumPy cannot."""

    def forward(self, values: Array) -> None:
        torch.from_numpy(values).relu_()

    def backward(self, d_outputs: Array, outputs: Array, scratch: Array) -> None:
        d_tensor = torch.from_numpy(d_outputs)
        _MASK_WHERE_OFF(d_tensor, torch.from_numpy(outputs), 0, grad_input=d_tensor)


_ACTIVATIONS: dict[str, _Tanh | _Relu] = {"tanh": _Tanh(), "relu": _Relu()}


class Dense:
    """activation(x W' + b). The arrays that it returns are overwritten by its next call."""

    def __init__(self, layer: nn.Linear, activation: str | None = None) -> None:
        self._weight, self._bias = values_of(layer.weight), values_of(layer.bias)
        self._weight_t = self._weight.T
        self._d_weight, self._d_bias = gradients_of(layer.weight), gradients_of(layer.bias)
        self._activation = _ACTIVATIONS[activation] if activation else None
        self._views: dict[int, _Buffers] = {}
        self._largest = self._allocate(0)
        self._inputs = self._outputs = self._largest.outputs

    def forward(self, inputs: Array) -> Array:
        buffers = self._views.get(len(inputs)) or self._buffers(len(inputs))
        outputs = buffers.outputs
        inputs.dot(self._weight_t, outputs)
        outputs += self._bias
        if self._activation:
            self._activation.forward(outputs)
        self._inputs, self._outputs = inputs, outputs
        return outputs

    def learn(self, d_outputs: Array) -> None:
        """Write the gradients of the weights. `d_outputs` is carried through the activation."""
        buffers = self._views[len(d_outputs)]
        if self._activation:
            self._activation.backward(d_outputs, self._outputs, buffers.scratch)
        d_outputs.T.dot(self._inputs, self._d_weight)
        buffers.ones.dot(d_outputs, self._d_bias)

    def backward(self, d_outputs: Array) -> Array:
        """Learn, and return the gradient of the inputs."""
        self.learn(d_outputs)
        d_inputs: Array = d_outputs.dot(self._weight, self._views[len(d_outputs)].d_inputs)
        return d_inputs

    def pass_back(self, d_outputs: Array, rows: Array) -> Array:
        """The gradient of the inputs in some `rows` of the last batch, without learning."""
        buffers = self._views.get(len(rows)) or self._buffers(len(rows))
        if self._activation:
            outputs = self._outputs.take(rows, axis=0, out=buffers.scratch, mode="clip")
            self._activation.backward(d_outputs, outputs, buffers.scratch)
        d_inputs: Array = d_outputs.dot(self._weight, buffers.d_inputs)
        return d_inputs

    def _buffers(self, rows: int) -> _Buffers:
        if rows > len(self._largest.outputs):
            self._largest = self._allocate(rows)
            self._views.clear()
        self._views[rows] = _Buffers(*(buffer[:rows] for buffer in self._largest))
        return self._views[rows]

    def _allocate(self, rows: int) -> _Buffers:
        outputs, inputs = self._weight.shape

        def zeros(columns: int) -> Array:
            return np.zeros((rows, columns), np.float32)

        ones = np.ones(rows, np.float32)
        return _Buffers(zeros(outputs), zeros(inputs), zeros(outputs), ones)


class Stack:
    """A body's layers, and perhaps a linear head after them."""

    def __init__(self, body: Mlp, head: nn.Linear | None = None) -> None:
        self._layers = [Dense(layer, body.activation) for layer in linears(body)]
        if head is not None:
            self._layers.append(Dense(head))

    def forward(self, features: Array) -> Array:
        for layer in self._layers:
            features = layer.forward(features)
        return features

    def learn(self, d_features: Array) -> None:
        for layer in self._layers[:0:-1]:
            d_features = layer.backward(d_features)
        if self._layers:
            self._layers[0].learn(d_features)

    def pass_back(self, d_features: Array, rows: Array) -> Array:
        for layer in reversed(self._layers):
            d_features = layer.pass_back(d_features, rows)
        return d_features


def squared_error(predictions: Array, targets: Array, weight: float) -> tuple[float, Array]:
    """The mean squared error of a column, and the gradient of `weight` times that."""
    errors = predictions[:, 0] - targets
    loss = float(errors.dot(errors)) / len(errors)
    errors *= 2 * weight / len(errors)
    return loss, errors[:, None]


def softmax(logits: Array) -> tuple[Array, Array]:
    """Probabilities and their logarithms. NumPy's `max` and `sum` are slow along short rows."""
    largest = logits.take(np.arange(0, logits.size, logits.shape[1]) + logits.argmax(1))
    log_probs = logits - largest[:, None]
    probs = np.exp(log_probs)
    totals = probs.dot(np.ones((logits.shape[1], 1), np.float32))
    probs /= totals
    log_probs -= np.log(totals)
    return probs, log_probs
