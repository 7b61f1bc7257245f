"""A user's own controller, which gets the environment's observations and gives its actions."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlyard_core.arrays import Array, detached
from rlyard_core.errors import USER_FAULTS, TrainingError, headline
from rlyard_core.scenarios.players import Player
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.tree import Leaf, assemble
from rlyard_core.user_code import NotFoundError, UserCode
from rlyard_schemas.errors import FaultCode


class Controller(Player):
    """A function, or a class of which each agent of each episode gets a new instance."""

    def __init__(self, entry_point: str, kwargs: dict[str, Any], code: UserCode) -> None:
        self._name, self._kwargs, self._code = entry_point, kwargs, code

    def prepare(self, found: Spaces) -> Spaces:
        try:
            self._target = self._code.load(self._name)
        except NotFoundError as error:
            raise self._failure(f"cannot be found. {error}", traced=False) from None
        except USER_FAULTS as error:
            raise self._failure(f"cannot be imported: {headline(error)}") from error
        if not callable(self._target):
            kind = type(self._target).__name__
            raise self._failure(f"is a {kind}, not a function or a class.", traced=False)
        return Spaces.from_description(found.describe() | {"is_raw": True})

    def begin(self, seeds: list[int]) -> None:
        self._seeds = seeds
        self._made: dict[int, Callable[[Any], Any]] = {}

    def act(self, rows: Array, observations: Array, starts: Array) -> Array:
        actions = self._envs.spaces.actions.empty(len(self._envs.buffers.rewards))
        for row, observation in self._envs.raw_observations().items():
            actions[row] = self._action(row, observation)
        chosen: Array = actions[rows]
        return chosen

    def _action(self, row: int, observation: Any) -> Any:
        codec = self._envs.spaces.actions
        try:
            if row not in self._made:
                self._made[row] = self._make()
            action = self._made[row](observation)
        except USER_FAULTS as error:
            raise self._failure(f"{self._when(row)} raised {headline(error)}") from error
        try:
            return assemble(codec.space, (_checked(each.leaf, action) for each in codec.outputs))
        except (TypeError, ValueError) as error:
            what = f"gave {action!r:.200}, which is no action in {codec.space!s:.500}: {error}."
            raise self._failure(f"{self._when(row)} {what}", traced=False) from None

    def _make(self) -> Callable[[Any], Any]:
        kwargs = deepcopy(self._kwargs)
        if not isinstance(self._target, type):
            return partial(self._target, **kwargs)
        if not callable(instance := self._target(**kwargs)):
            raise TypeError("its class needs a method __call__(self, observation)")
        made: Callable[[Any], Any] = instance
        return made

    def _when(self, row: int) -> str:
        return f"in the episode with seed {self._seeds[row // (self._envs.spaces.agents or 1)]}"

    def _failure(self, what: str, *, traced: bool = True) -> TrainingError:
        message = f"The controller {self._name} {what}"
        return TrainingError.of(FaultCode.CONTROLLER_ERROR, message, traced=traced)


def _checked(leaf: Leaf, action: Any) -> Any:
    """A copy of this leaf's value. A Box's is neither rounded nor clipped."""
    space, value = leaf.space, np.array(detached(leaf.pick(action)))
    if value.dtype.kind not in "biuf":
        raise ValueError(f"{leaf.name} must hold numbers")
    if value.shape != space.shape:
        raise ValueError(f"{leaf.name} has shape {value.shape}, and must have {space.shape}")
    if not np.isfinite(value).all():
        raise ValueError(f"{leaf.name} holds NaN or infinity")
    if isinstance(space, Box):
        return value
    whole = value.astype(space.dtype)
    if (whole != value).any() or not space.contains(whole):
        raise ValueError(f"{leaf.name} is not one of the options")
    return int(whole) if isinstance(space, Discrete) else whole
