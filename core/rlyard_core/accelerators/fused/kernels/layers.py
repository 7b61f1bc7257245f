"""Fully connected networks, forwards and backwards."""

import math
from typing import Annotated, NamedTuple

import numba
import numpy as np

from rlyard_core.accelerators.fused.jit import Indices, Matrix, Vector, f32, kernel
from rlyard_core.accelerators.fused.kernels.arithmetic import (
    add_scaled,
    copy,
    dot,
    fill,
    mean,
    relu,
    require,
    tanh,
)
from rlyard_core.accelerators.fused.kernels.products import (
    Linear,
    affine,
    input_gradient,
    weight_gradient,
)
from rlyard_core.arrays import Array

IDENTITY, RELU, TANH = range(3)
NO_NORM = -1
_NORM_EPSILON = 1e-5  # torch's.

# `weight`, `bias`, and a layer norm's `gain` and `shift`, are where each starts in its flat vector.
_FIELDS = "inputs outputs activation weight bias gain shift is_small sgemm"
LAYER = np.dtype([(name, np.int64) for name in _FIELDS.split()])
Layers = Annotated[Array, numba.from_dtype(LAYER)[::1]]


class Stack(NamedTuple):
    """Layers whose parameters lie in one flat vector. Each matrix has a row of space for each."""

    layers: Layers
    weights: Vector
    gradients: Vector
    outputs: Matrix
    d_inputs: Matrix
    normalized: Matrix  # With a layer norm: each row before its gain, then 1 / its deviation.
    transposed: Vector  # Space for the weight of any small layer.


class Network(NamedTuple):
    body: Stack
    head: Stack
    inputs: int
    outputs: int
    capacity: int  # The most rows that its space holds.


@kernel
def _matrix(flat: Vector, start: int, rows: int, columns: int) -> Matrix:
    return flat[start : start + rows * columns].reshape(rows, columns)


@kernel
def _linear(stack: Stack, index: int) -> Linear:
    layer, is_small = stack.layers[index], stack.layers[index].is_small != 0
    weight = _matrix(stack.weights, layer.weight, layer.outputs, layer.inputs)
    transposed = _matrix(stack.transposed, 0, layer.inputs * is_small, layer.outputs)
    bias = stack.weights[layer.bias : layer.bias + layer.outputs]
    return Linear(weight, bias, transposed, is_small, layer.sgemm)


@kernel
def _normalize(values: Matrix, gain: Vector, shift: Vector, normalized: Matrix) -> None:
    """Layer normalisation (Ba et al., 2016): gain (x - mean) / deviation + shift, in each row."""
    size = values.shape[1]
    for row in range(len(values)):
        x, scores = values[row], normalized[row]
        centre = f32(mean(x))
        for i in range(size):
            x[i] -= centre
        scores[size] = scale = f32(1 / math.sqrt(dot(x, x) / size + _NORM_EPSILON))
        for i in range(size):
            scores[i] = x[i] * scale
            x[i] = scores[i] * gain[i] + shift[i]


@kernel
def _back_through_norm(d_values: Matrix, gain: Vector, normalized: Matrix) -> None:
    """For scores z and d_z = gain d_y: d_x = (d_z - mean(d_z) - z mean(z d_z)) / deviation."""
    size = d_values.shape[1]
    for row in range(len(d_values)):
        d, scores = d_values[row], normalized[row]
        for i in range(size):
            d[i] *= gain[i]
        centre, slope, scale = f32(mean(d)), f32(dot(d, scores) / size), scores[size]
        for i in range(size):
            d[i] = (d[i] - centre - scores[i] * slope) * scale


@kernel
def _gain_gradient(d_values: Matrix, normalized: Matrix, d_gain: Vector) -> None:
    fill(d_gain, 0.0)
    for row in range(len(d_values)):
        for i in range(len(d_gain)):
            d_gain[i] += d_values[row, i] * normalized[row, i]


@kernel
def _bias_gradient(d_values: Matrix, d_bias: Vector) -> None:
    fill(d_bias, 0.0)
    for row in range(len(d_values)):
        add_scaled(d_values[row], 1.0, d_bias)


@kernel
def _back_through_activation(activation: int, outputs: Vector, d_outputs: Vector) -> None:
    if activation == RELU:
        for i in range(len(d_outputs)):
            d_outputs[i] *= f32(outputs[i] > 0)
    elif activation == TANH:
        for i in range(len(d_outputs)):
            d_outputs[i] *= f32(1) - outputs[i] * outputs[i]


@kernel
def forward_stack(stack: Stack, inputs: Matrix) -> Matrix:
    """The result lies in the stack's space, where the next call overwrites it."""
    rows, weights = len(inputs), stack.weights
    for index in range(len(stack.layers)):
        layer = stack.layers[index]
        size = layer.outputs
        outputs = _matrix(stack.outputs[index], 0, rows, size)
        affine(_linear(stack, index), inputs, outputs)
        if layer.gain != NO_NORM:
            normalized = _matrix(stack.normalized[index], 0, rows, size + 1)
            _normalize(outputs, weights[layer.gain :], weights[layer.shift :], normalized)
        if layer.activation == RELU:
            relu(stack.outputs[index][: rows * size])
        elif layer.activation == TANH:
            tanh(stack.outputs[index][: rows * size])
        inputs = outputs
    return inputs


@kernel
def _backward_layer(stack: Stack, index: int, inputs: Matrix, d: Matrix, learns: bool) -> None:
    """Carry `d`, the gradient of the layer's outputs, back to just after its product."""
    layer, gradients, (rows, size) = stack.layers[index], stack.gradients, d.shape
    _back_through_activation(layer.activation, stack.outputs[index], d.reshape(rows * size))
    if layer.gain != NO_NORM:
        normalized = _matrix(stack.normalized[index], 0, rows, size + 1)
        if learns:
            _gain_gradient(d, normalized, gradients[layer.gain : layer.gain + size])
            _bias_gradient(d, gradients[layer.shift : layer.shift + size])
        _back_through_norm(d, stack.weights[layer.gain :], normalized)
    if learns:
        _bias_gradient(d, gradients[layer.bias : layer.bias + size])
        d_weight = _matrix(gradients, layer.weight, size, layer.inputs)
        weight_gradient(_linear(stack, index), inputs, d, d_weight)


@kernel
def backward_stack(
    stack: Stack, inputs: Matrix, d: Matrix, learns: bool, to_inputs: bool
) -> Matrix:
    """From the gradient of the last forward pass's outputs, which is overwritten.

    With `learns` it writes the weights' gradients, and with `to_inputs` it returns the inputs'.
    """
    rows = len(d)
    for index in range(len(stack.layers) - 1, -1, -1):
        layer = stack.layers[index]
        below = _matrix(stack.outputs[index - 1], 0, rows, layer.inputs) if index else inputs
        _backward_layer(stack, index, below, d, learns)
        if index or to_inputs:
            d_inputs = _matrix(stack.d_inputs[index], 0, rows, layer.inputs)
            input_gradient(_linear(stack, index), d, d_inputs)
            d = d_inputs
    return d


@kernel
def features_of(network: Network, inputs: Matrix) -> Matrix:
    """What the body gave in the last forward pass."""
    if len(network.body.layers) == 0:
        return inputs
    return _matrix(network.body.outputs[-1], 0, len(inputs), network.body.layers[-1].outputs)


@kernel
def forward(network: Network, inputs: Matrix) -> Matrix:
    require(len(inputs) <= network.capacity and inputs.shape[1] >= network.inputs)
    return forward_stack(network.head, forward_stack(network.body, inputs))


@kernel
def backward(network: Network, inputs: Matrix, d_outputs: Matrix, learns: bool) -> Matrix:
    """Either write the weights' gradients, or return the inputs'."""
    d_features = backward_stack(network.head, features_of(network, inputs), d_outputs, learns, True)
    return backward_stack(network.body, inputs, d_features, learns, not learns)


@kernel
def keep_rows(stack: Stack, rows: Indices) -> None:
    """Make it as if the last forward pass had seen only these rows, which are in rising order."""
    for index in range(len(stack.layers)):
        layer, outputs = stack.layers[index], stack.outputs[index]
        size = layer.outputs
        for place in range(len(rows)):
            row = rows[place]
            copy(outputs[row * size : (row + 1) * size], outputs[place * size :])
            if layer.gain != NO_NORM:
                scores, width = stack.normalized[index], size + 1
                copy(scores[row * width : (row + 1) * width], scores[place * width :])
