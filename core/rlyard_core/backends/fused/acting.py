"""Running a finished policy, which learns nothing and so needs none of a layer's buffers."""

from collections.abc import Callable

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.backends.fused.activations import ACTIVATIONS
from rlyard_core.backends.fused.layers import values_of
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.heads import (
    LOG_STD_MAX,
    LOG_STD_MIN,
    CategoricalHead,
    GaussianHead,
    Head,
    SquashedGaussianHead,
)
from rlyard_core.networks.mlp import linears
from rlyard_schemas.spec.job import NetworkSpec

# From the outputs of a head's layer, and noise, to actions.
Draw = Callable[[Array, Array], Array]


class FusedActing:
    """It keeps nothing between calls, so threads can share it."""

    def __init__(self, actor: Actor, draw: Draw) -> None:
        layers = [(each, actor.body.activation) for each in linears(actor.body)]
        self._draw = draw
        self._layers = [
            (values_of(layer.weight).T, ACTIVATIONS[activation](values_of(layer.bias)))
            for layer, activation in (*layers, (actor.head.linear, None))
        ]

    @np.errstate(over="ignore", invalid="ignore")  # The caller sees an overflow in the actions.
    def act(self, observations: Array, noise: Array) -> Array:
        features = observations
        for weight, activation in self._layers:
            activation.forward(features := features.dot(weight))
        return self._draw(features, noise)


def fused_acting(actor: Actor, network: NetworkSpec) -> FusedActing | None:
    """None for an actor that is more than plain layers and a usual head."""
    codec, draw = actor.reader.codec, _draw_of(actor.head)
    has_more = network.entry_point or network.recurrent or network.layer_norm
    if has_more or codec.images or codec.mask_size or not draw:
        return None
    return FusedActing(actor, draw)


def _draw_of(head: Head) -> Draw | None:
    if type(head) is CategoricalHead:
        return lambda logits, noise: (logits + noise).argmax(1)
    if type(head) is GaussianHead:
        deviation = values_of(head.log_std.exp())
        return lambda means, noise: means + deviation * noise
    return _draw_squashed if type(head) is SquashedGaussianHead else None


def _draw_squashed(outputs: Array, noise: Array) -> Array:
    size = noise.shape[1]
    log_std = np.minimum(np.maximum(outputs[:, size:], LOG_STD_MIN), LOG_STD_MAX)
    actions: Array = np.tanh(outputs[:, :size] + np.exp(log_std) * noise)
    return actions
