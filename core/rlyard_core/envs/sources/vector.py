"""Simulators that step many copies at once: Gymnasium's, EnvPool and Stable-Baselines3's."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rlyard_core.arrays import Array, detached
from rlyard_core.errors import unsupported
from rlyard_core.spaces import MaskSource
from rlyard_core.spaces.tree import MASK_KEY
from rlyard_schemas.spec.job import EnvSpec

_FINALS = ("final_obs", "final_observation")
_FOR_EACH_COPY = (
    *("max_episode_steps", "max_training_episode_steps", "end_on_life_loss"),
    *("from_pixels", "frame_skip", "frame_stack"),
)


class VectorSource(ABC):
    """A subclass adapts one kind of batch."""

    size: int
    observation_space: Any  # Of one copy.
    action_space: Any
    mode = AutoresetMode.SAME_STEP
    is_mode_guessed = False
    takes_options = False
    options: dict[str, Any] | None = None  # For each call of `reset`, if it takes them.

    def __init__(self, env: Any) -> None:
        self.env = env

    @staticmethod
    @abstractmethod
    def accepts(env: Any) -> bool:
        """Whether this is the adapter for that object."""

    @abstractmethod
    def reset(self, seed: int | None, chosen: Array | None = None) -> Any:
        """The observations of all copies. `chosen` marks those to reset, if autoreset is off."""

    @abstractmethod
    def step(self, actions: Any) -> tuple[Any, Any, Any, Any]:
        """The observations, rewards, terminations and truncations."""

    @abstractmethod
    def last_observation(self, copy: int) -> Any:
        """Of an episode that was reset within the latest step, or None if it is hidden."""

    def info(self, copy: int) -> Any:
        """What the latest step said of one copy, before any reset."""
        return {}

    def mask_source(self) -> MaskSource | None:
        """Where masks come from, if not from the observation. It is asked after a reset."""
        return None

    def masks(self, source: MaskSource) -> Any:
        """Those of the observations that were returned last."""
        raise NotImplementedError

    def render(self) -> Any:
        """A picture of the first copy."""
        return self.env.render()[0]

    def copies_have(self, name: str) -> bool:
        """Whether each copy has an attribute of its own with this name."""
        return False

    def set_attribute(self, name: str, value: Any, copies: list[int]) -> None:
        """Set one that the copies have, in these."""
        raise NotImplementedError

    @staticmethod
    def limit_time(env: Any, steps: int) -> Any:
        return env  # `preprocess` refuses it.

    @staticmethod
    def preprocess(env: Any, spec: EnvSpec) -> Any:
        for name in _FOR_EACH_COPY:
            if getattr(spec, name) != getattr(EnvSpec(), name):
                raise unsupported(
                    f"{spec.name} steps its own copies, so env.{name} cannot be applied to each. "
                    "Leave it out, and build that into the environment."
                )
        return env


class GymnasiumVector(VectorSource):
    """EnvPool's are of this kind too."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self.size = env.num_envs
        self.observation_space = getattr(env, "single_observation_space", None)
        self.action_space = getattr(env, "single_action_space", None)
        # Batches of one class may share their `metadata`, so their own attribute comes first.
        declared = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode"))
        self.mode = AutoresetMode(declared or AutoresetMode.NEXT_STEP)
        self.is_mode_guessed = declared is None
        self.takes_options = not any(
            each.__module__.startswith("envpool") for each in type(env.unwrapped).__mro__
        )
        self._info: Any = {}

    @staticmethod
    def accepts(env: Any) -> bool:
        return isinstance(env, VectorEnv)

    def reset(self, seed: int | None, chosen: Array | None = None) -> Any:
        options = deepcopy(self.options or {}) | ({} if chosen is None else {"reset_mask": chosen})
        given = {"options": options} if options else {}
        observations, info = self.env.reset(seed=seed, **given)
        self._info = info or {}
        return observations

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._info = info or {}
        if self.is_mode_guessed and any(key in self._info for key in _FINALS):
            self.mode = AutoresetMode.SAME_STEP
        return observations, rewards, terminated, truncated

    def last_observation(self, copy: int) -> Any:
        ours = self._share(self._info, copy)
        return next((ours[key] for key in _FINALS if key in ours), None)

    def info(self, copy: int) -> Any:
        ours = self._share(self._info, copy)
        return ours.get("final_info") or ours

    def mask_source(self) -> MaskSource | None:
        first = getattr(self.env.unwrapped, "envs", [None])[0]
        if hasattr(self.env, "action_masks") or (first and first.has_wrapper_attr("action_masks")):
            return MaskSource.METHOD
        return MaskSource.INFO if MASK_KEY in self._share(self._info, 0) else None

    def masks(self, source: MaskSource) -> Any:
        if source == MaskSource.INFO:
            is_listed = isinstance(self._info, list)  # As DictInfoToList gives it.
            return [x.get(MASK_KEY) for x in self._info] if is_listed else self._info.get(MASK_KEY)
        method = getattr(self.env, "action_masks", None)
        return method() if method else self.env.unwrapped.call("action_masks")

    def set_attribute(self, name: str, value: Any, copies: list[int]) -> None:
        values = list(self.env.unwrapped.get_attr(name))
        for copy in copies:
            values[copy] = deepcopy(value)
        self.env.unwrapped.set_attr(name, values)

    def copies_have(self, name: str) -> bool:
        base = self.env.unwrapped
        is_list = isinstance(base, SyncVectorEnv | AsyncVectorEnv)
        return is_list and all(base.call("has_wrapper_attr", name))

    def _share(self, values: Any, copy: int) -> Any:
        """One copy's part of a tree of arrays. Beside `key`, `_key` says which copies have one."""
        if isinstance(values, Mapping):
            return {
                key: self._share(value, copy)
                for key, value in values.items()
                if not str(key).startswith("_")
                and (f"_{key}" not in values or values[f"_{key}"][copy])
            }
        if isinstance(values, tuple):
            return tuple(self._share(value, copy) for value in values)
        is_batched = isinstance(values, list) or np.ndim(detached(values))
        return values[copy] if is_batched and len(values) == self.size else values


class StableBaselinesVector(VectorSource):
    takes_options = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.size = env.num_envs
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._infos: Any = []
        self._dones = np.ones(self.size, bool)

    @staticmethod
    def accepts(env: Any) -> bool:
        library = sys.modules.get("stable_baselines3.common.vec_env")
        return library is not None and isinstance(env, library.VecEnv)

    def reset(self, seed: int | None, chosen: Array | None = None) -> Any:
        if seed is not None:
            self.env.seed(seed)
        if self.options:
            self.env.set_options([deepcopy(self.options) for _ in range(self.size)])
        self._dones = np.ones(self.size, bool)
        return self.env.reset()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any]:
        if isinstance(actions, Mapping | tuple):
            actions = _one_by_one(actions, self.size)
        observations, rewards, dones, self._infos = self.env.step(actions)
        self._dones, cut = np.asarray(dones, bool), np.zeros(self.size, bool)
        for copy in np.flatnonzero(self._dones):
            cut[copy] = self._infos[copy].get("TimeLimit.truncated", False)
        return observations, rewards, self._dones & ~cut, cut

    def last_observation(self, copy: int) -> Any:
        return self._infos[copy].get("terminal_observation")

    def info(self, copy: int) -> Any:
        return self._infos[copy]

    def mask_source(self) -> MaskSource | None:
        if MASK_KEY in self.env.unwrapped.reset_infos[0]:
            return MaskSource.INFO
        try:
            return MaskSource.METHOD if self.env.has_attr("action_masks") else None
        except NotImplementedError:  # As hand-written ones often answer `get_attr`.
            return None

    def masks(self, source: MaskSource) -> Any:
        if source == MaskSource.METHOD:
            return self.env.env_method("action_masks")
        first = self.env.unwrapped.reset_infos
        return [(first if done else self._infos)[n][MASK_KEY] for n, done in enumerate(self._dones)]

    def render(self) -> Any:
        return self.env.get_images()[0]

    def set_attribute(self, name: str, value: Any, copies: list[int]) -> None:
        for copy in copies:  # Its `set_attr` would reach only a copy's outermost wrapper.
            self.env.env_method("set_wrapper_attr", name, deepcopy(value), indices=copy)

    def copies_have(self, name: str) -> bool:
        library = sys.modules["stable_baselines3.common.vec_env"]
        is_list = isinstance(self.env.unwrapped, library.DummyVecEnv | library.SubprocVecEnv)
        return is_list and all(self.env.env_method("has_wrapper_attr", name))


def _one_by_one(actions: Any, size: int) -> list[Any]:
    """From a Dict or Tuple of arrays to a list of Dicts or Tuples."""
    if isinstance(actions, Mapping):
        columns = _one_by_one(tuple(actions.values()), size)
        return [dict(zip(actions, each, strict=True)) for each in columns]
    if isinstance(actions, tuple):
        return list(zip(*(_one_by_one(each, size) for each in actions), strict=True))
    return list(actions)
