"""Acting in one call: for a learner, and for a finished policy."""

import threading
from copy import deepcopy
from typing import Any

import numpy as np

from rlyard_core.accelerators.fused.compiler import bind, is_ready
from rlyard_core.accelerators.fused.kernels import acting
from rlyard_core.accelerators.fused.networks import NOTHING, policy_of
from rlyard_core.arrays import Array
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.networks.heads import CategoricalHead
from rlyard_core.policies.normalization import Standardizer

UNCHANGED = Standardizer(NOTHING, NOTHING)


class FusedActor:
    """It follows the weights of an actor whose parameters are flat. It serves one thread."""

    def __init__(self, actor: Actor) -> None:
        self._act = bind(acting.act, policy_of(actor))
        self._width = actor.head.action_width
        self._is_index = isinstance(actor.head, CategoricalHead)

    def act(
        self, observations: Array, noise: Array, standardizer: Standardizer | None = None
    ) -> Array:
        shown = np.empty(observations.shape, np.float32)
        actions = np.empty((len(observations), self._width), np.float32)
        self._act(observations, *standardizer or UNCHANGED, noise, shown, actions)
        return actions[:, 0].astype(np.int64) if self._is_index else actions


class FinishedActor:
    """Threads can share it, since each works on its own copy."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self._local = actor, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return finished_actor, (self._actor,)

    def act(self, observations: Array, noise: Array, standardizer: Standardizer | None) -> Array:
        if (fused := getattr(self._local, "fused", None)) is None:
            FlatParameters(copy := deepcopy(self._actor))
            self._local.fused = fused = FusedActor(copy)
        return fused.act(observations, noise, standardizer)


def finished_actor(actor: Actor) -> FinishedActor | None:
    """None unless the kernels are ready: a program that only acts should not wait for them."""
    return FinishedActor(actor) if is_ready() else None
