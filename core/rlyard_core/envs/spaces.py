"""Translating between an environment's spaces and the flat arrays that networks use."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from rlyard_core.arrays import Array, State
from rlyard_core.errors import TrainingError
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.spec.presets import EnvTraits

# Authors write the largest float, or the like, to mean "no bound".
_WIDEST_BOUND = 1e15

_REGISTER = "Register the result in a module of yours, and name it as my_module:MyEnv-v0."


class DiscreteActions:
    """The network's action is an index from 0."""

    def __init__(self, space: Discrete[Any]) -> None:
        self.space = space
        self.size = int(space.n)
        self._start = int(space.start)

    def decode(self, actions: Array) -> Array:
        return (actions + self._start).astype(self.space.dtype, copy=False)

    def split(self, actions: Array) -> Sequence[Any]:
        """One action for each environment."""
        indices: list[int] = actions.tolist()
        return [index + self._start for index in indices] if self._start else indices


class BoxActions:
    """The network's action spans [-1, 1] in each bounded dimension, and is as is in the others."""

    def __init__(self, space: Box) -> None:
        self.space = space
        self.size = math.prod(space.shape)
        self._low, self._high = space.low.ravel(), space.high.ravel()
        low, high = self._low.astype(np.float64), self._high.astype(np.float64)
        bounded = (np.abs(low) < _WIDEST_BOUND) & (np.abs(high) < _WIDEST_BOUND)
        low, high = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
        self.bounded = bool(bounded.all())
        self._centre, self._radius = (high + low) / 2, (high - low) / 2
        self._whole = not np.issubdtype(self._low.dtype, np.floating)

    def decode(self, actions: Array) -> Array:
        scaled = actions * self._radius + self._centre
        if self._whole:
            scaled = np.rint(scaled)
        inside: Array = np.minimum(np.maximum(scaled, self._low), self._high)
        return inside.astype(self.space.dtype).reshape(len(actions), *self.space.shape)

    def split(self, actions: Array) -> Sequence[Any]:
        """One action for each environment."""
        decoded = self.decode(actions)
        return [decoded[index, ...] for index in range(len(decoded))]


class Spaces:
    """What an environment shows and accepts."""

    def __init__(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        if not isinstance(observation_space, Box):
            raise _unsupported(
                f"The observation space is {_kind(observation_space)}, and rlyard trains on Box "
                f"vectors. Wrap it in gymnasium.wrappers.FlattenObservation. {_REGISTER}"
            )
        if len(observation_space.shape) == 3 and observation_space.dtype == np.uint8:
            raise _unsupported(
                f"The observations are images of shape {observation_space.shape}, and rlyard "
                "trains on vectors. Use a variant of the environment that shows its state."
            )
        self.observation_space = observation_space
        self.observation_size = math.prod(observation_space.shape)
        self.actions = _action_codec(action_space)

    @property
    def traits(self) -> EnvTraits:
        discrete = isinstance(self.actions, DiscreteActions)
        return EnvTraits(self.observation_size, self.actions.size, discrete)

    def check_fit(self, algorithm: str) -> None:
        if algorithm != "sac":
            return
        if not isinstance(self.actions, BoxActions):
            raise _unsupported(
                f"sac needs continuous (Box) actions, and this environment has "
                f"{self.actions.space}. Use a2c or a3c."
            )
        if not self.actions.bounded:
            raise _unsupported(
                f"sac needs bounded actions, and this environment has {self.actions.space}. "
                "Give the space finite bounds, or use a2c or a3c."
            )

    def describe(self) -> State:
        return {
            "observation": _describe(self.observation_space),
            "action": _describe(self.actions.space),
        }

    @classmethod
    def from_description(cls, described: State) -> "Spaces":
        return cls(_build(described["observation"]), _build(described["action"]))


def _action_codec(space: gym.Space[Any]) -> DiscreteActions | BoxActions:
    if isinstance(space, Discrete):
        return DiscreteActions(space)
    if isinstance(space, Box):
        return BoxActions(space)
    raise _unsupported(
        f"The action space is {_kind(space)}, and rlyard trains Discrete and Box actions. "
        f"Map one of those onto it with gymnasium.wrappers.TransformAction. {_REGISTER}"
    )


def _kind(space: object) -> str:
    return type(space).__name__


def _unsupported(message: str) -> TrainingError:
    return TrainingError.of(FaultCode.UNSUPPORTED_SPACE, message)


def _describe(space: Box | Discrete[Any]) -> State:
    if isinstance(space, Box):
        return {"type": "Box", "low": space.low, "high": space.high}
    return {
        "type": "Discrete",
        "n": int(space.n),
        "start": int(space.start),
        "dtype": str(space.dtype),
    }


def _build(described: State) -> gym.Space[Any]:
    if described["type"] == "Box":
        return Box(described["low"], described["high"], dtype=described["low"].dtype)
    return Discrete(described["n"], start=described["start"], dtype=described["dtype"])
