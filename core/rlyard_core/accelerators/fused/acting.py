"""Running a finished policy, which learns nothing and so needs none of a layer's buffers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rlyard_core.accelerators.fused.activations import ACTIVATIONS
from rlyard_core.accelerators.fused.draws import draw_choices, draw_gaussian, draw_squashed
from rlyard_core.accelerators.fused.layers import values_of
from rlyard_core.arrays import Array
from rlyard_core.networks.actors import Actor, Blueprint
from rlyard_core.networks.heads import CategoricalHead, GaussianHead, Head, SquashedGaussianHead
from rlyard_core.networks.mlp import linears
from rlyard_schemas.spec.support import FUSED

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


def fused_acting(actor: Actor, plan: Blueprint) -> FusedActing | None:
    """None for an actor that it does not support."""
    draw = _draw_of(actor.head)
    if not draw or FUSED.obstacle(plan.spec, plan.spaces.features, prefix="network."):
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
