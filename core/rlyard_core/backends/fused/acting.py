"""Running a finished policy, which learns nothing and so needs none of a layer's buffers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.backends.fused.activations import ACTIVATIONS
from rlyard_core.backends.fused.draws import draw_choices, draw_gaussian, draw_squashed
from rlyard_core.backends.fused.layers import values_of
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.heads import CategoricalHead, GaussianHead, Head, SquashedGaussianHead
from rlyard_core.networks.mlp import linears
from rlyard_schemas.spec.job import NetworkSpec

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
        return draw_choices
    if type(head) is GaussianHead:
        return partial(draw_gaussian, values_of(head.log_std))
    if type(head) is SquashedGaussianHead:
        return lambda outputs, noise: draw_squashed(outputs, noise).actions
    return None
