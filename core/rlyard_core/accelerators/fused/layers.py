"""Linear layers, forwards and backwards."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.accelerators.fused.activations import ACTIVATIONS
from rlyard_core.accelerators.fused.products import Multiply, choose_product
from rlyard_core.arrays import Array
from rlyard_core.networks.mlp import Mlp, linears


def values_of(parameter: Tensor) -> Array:
    return parameter.detach().numpy()


def gradients_of(parameter: Tensor) -> Array:
    assert parameter.grad is not None, "flatten a module before giving it to a back end"
    return parameter.grad.numpy()


class Buffer:
    """Space for a batch of any size. Layers that take turns can share it, and so stay in cache."""

    def __init__(self) -> None:
        self._values = np.zeros(0, np.float32)

    def view(self, rows: int, columns: int) -> Array:
        if len(self._values) < rows * columns:
            self._values = torch.zeros(2 * rows * columns).numpy()  # torch aligns it for SIMD.
        return self._values[: rows * columns].reshape(rows, columns)


class LayerWorkspace(NamedTuple):
    """Where one layer works."""

    outputs: Buffer
    d_inputs: Buffer
    scratch: Buffer

    @classmethod
    def new(cls) -> "LayerWorkspace":
        return cls(Buffer(), Buffer(), Buffer())


class _Views(NamedTuple):
    outputs: Array
    d_inputs: Array
    scratch: Array
    ones: Array
    multiply: Multiply


class Dense:
    """activation(x W' + b). The arrays that it returns are overwritten by its next call."""

    def __init__(
        self,
        layer: nn.Linear,
        activation: str | None = None,
        workspace: LayerWorkspace | None = None,
    ) -> None:
        self._weight = values_of(layer.weight)
        self._weight_t = self._weight.T
        self._d_weight, self._d_bias = gradients_of(layer.weight), gradients_of(layer.bias)
        self._activation = ACTIVATIONS[activation](values_of(layer.bias))
        self._workspace = workspace or LayerWorkspace.new()
        self._views: dict[int, _Views] = {}
        self._inputs = self._outputs = np.zeros(0, np.float32)

    def forward(self, inputs: Array) -> Array:
        views = self._views.get(len(inputs)) or self._make_views(len(inputs))
        outputs = views.multiply(inputs, self._weight_t, views.outputs)
        self._activation.forward(outputs)
        self._inputs, self._outputs = inputs, outputs
        return outputs

    def learn(self, d_outputs: Array) -> None:
        """Write the gradients of the weights. `d_outputs` is carried through the activation."""
        views = self._views[len(d_outputs)]
        self._activation.backward(d_outputs, self._outputs, views.scratch)
        views.multiply(d_outputs.T, self._inputs, self._d_weight)
        views.ones.dot(d_outputs, self._d_bias)

    def backward(self, d_outputs: Array) -> Array:
        """Learn, and return the gradient of the inputs."""
        self.learn(d_outputs)
        views = self._views[len(d_outputs)]
        return views.multiply(d_outputs, self._weight, views.d_inputs)

    def pass_back(self, d_outputs: Array, rows: Array) -> Array:
        """The gradient of the inputs in some `rows` of the last batch, without learning."""
        views = self._views.get(len(rows)) or self._make_views(len(rows))
        outputs = self._outputs.take(rows, axis=0, out=views.scratch, mode="clip")
        self._activation.backward(d_outputs, outputs, views.scratch)
        return views.multiply(d_outputs, self._weight, views.d_inputs)

    def _make_views(self, rows: int) -> _Views:
        (outputs, inputs), workspace = self._weight.shape, self._workspace
        self._views[rows] = _Views(
            workspace.outputs.view(rows, outputs),
            workspace.d_inputs.view(rows, inputs),
            workspace.scratch.view(rows, outputs),
            np.ones(rows, np.float32),
            choose_product(rows, inputs, outputs),
        )
        return self._views[rows]


class Stack:
    """A body's layers, and perhaps a linear head after them.

    Made `beside` another, it works backwards in that one's memory. Made `over` it, it also
    overwrites that one's hidden layers, which then cannot learn from their last batch.
    """

    def __init__(
        self,
        body: Mlp,
        head: nn.Linear | None = None,
        *,
        beside: "Stack | None" = None,
        over: "Stack | None" = None,
    ) -> None:
        layers: list[tuple[nn.Linear, str | None]] = [(x, body.activation) for x in linears(body)]
        layers += [(head, None)] if head else []
        self._workspaces: list[LayerWorkspace] = [LayerWorkspace.new() for _ in layers]
        if other := beside or over:
            self._workspaces = [
                workspace if over and activation else workspace._replace(outputs=Buffer())
                for workspace, (_, activation) in zip(other._workspaces, layers, strict=True)
            ]
        self._layers = [Dense(*each, self._workspaces[i]) for i, each in enumerate(layers)]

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
