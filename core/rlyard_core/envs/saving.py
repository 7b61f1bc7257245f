"""Saving environments in the middle of their episodes.

Pickling or copying an environment silently loses the state of a native simulator, so there are two
other ways. An environment that offers neither starts new episodes when its job resumes.
"""

import logging
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from rlyard_core.arrays import Array, State
from rlyard_core.envs.factory import Env
from rlyard_core.envs.plain_data import decode, encode
from rlyard_core.envs.spaces import Spaces
from rlyard_core.errors import headline

log = logging.getLogger(__name__)

# In these, an episode depends only on `np_random` at its reset and on its actions. That is not so
# everywhere: BipedalWalker carries hidden state from one episode into the next.
_TESTED_FAMILIES = ("gymnasium.envs.classic_control.", "gymnasium.envs.mujoco.")
_LONGEST_REPLAY = 100_000


class Keeper:
    """The way for environments that cannot be saved, and the base of the others."""

    def before_reset(self, index: int, seed: int | None) -> None:
        pass

    def after_step(self, actions: Array, lengths: list[int]) -> None:
        pass

    def save(self, lengths: list[int]) -> list[Any] | None:
        return None

    def restore(self, saved: list[Any], lengths: list[int], observations: Array) -> bool:
        return False


class ReplayKeeper(Keeper):
    """Records how each episode began and what was done in it, and plays that again."""

    def __init__(self, envs: list[Env], spaces: Spaces) -> None:
        self._envs, self._codec = envs, spaces.actions
        self._origins: list[State] = [{} for _ in envs]
        self._actions: list[Array] = []
        self._trim_at = 0

    def before_reset(self, index: int, seed: int | None) -> None:
        self._origins[index] = {"seed": seed} if seed is not None else _rng_of(self._envs[index])

    def after_step(self, actions: Array, lengths: list[int]) -> None:
        self._actions.append(actions.copy())
        if len(self._actions) > self._trim_at:
            del self._actions[: -max(lengths)]
            self._trim_at = 2 * len(self._actions) + 100

    def save(self, lengths: list[int]) -> list[Any] | None:
        recent = self._actions[len(self._actions) - max(lengths) :]
        return [self._origins, np.array(recent)]

    def restore(self, saved: list[Any], lengths: list[int], observations: Array) -> bool:
        self._origins, actions = saved
        self._actions = list(actions)
        for index, (env, origin) in enumerate(zip(self._envs, self._origins, strict=True)):
            if "rng" in origin:
                env.np_random.bit_generator.state = origin["rng"]
            observation, _ = env.reset(seed=origin.get("seed"))
            for taken in actions[len(actions) - lengths[index] :]:
                observation, *_ = env.step(self._codec.split(taken)[index])
            if not np.array_equal(np.float32(observation).ravel(), observations[index]):
                return False
        return True


class OwnStateKeeper(Keeper):
    """Uses the environment's `get_state()` and `set_state(state)`."""

    def __init__(self, envs: list[Env]) -> None:
        self._envs = envs
        self._has_warned = False

    def save(self, lengths: list[int]) -> list[Any] | None:
        try:
            return [_rng_of(env) | {"own": encode(_inner(env).get_state())} for env in self._envs]
        except Exception as error:
            if not self._has_warned:
                log.warning(
                    "get_state() failed, so a resume will not be exact: %s", headline(error)
                )
            self._has_warned = True
            return None

    def restore(self, saved: list[Any], lengths: list[int], observations: Array) -> bool:
        try:
            for env, state, length in zip(self._envs, saved, lengths, strict=True):
                env.reset(seed=0)
                _inner(env).set_state(decode(state["own"]))
                env.np_random.bit_generator.state = state["rng"]
                if env.has_wrapper_attr("_elapsed_steps"):
                    env.set_wrapper_attr("_elapsed_steps", length)
        except Exception as error:
            log.warning("set_state() failed: %s", headline(error))
            return False
        return True


def choose_keeper(envs: list[Env], spaces: Spaces) -> Keeper:
    inner = _inner(envs[0])
    if type(inner).__module__.startswith(_TESTED_FAMILIES):
        limit = envs[0].spec and envs[0].spec.max_episode_steps
        return ReplayKeeper(envs, spaces) if limit and limit <= _LONGEST_REPLAY else Keeper()
    if hasattr(inner, "get_state") and hasattr(inner, "set_state"):
        return OwnStateKeeper(envs)
    return Keeper()


def _inner(env: gym.Env[Any, Any]) -> Any:
    """What lies under the wrappers that `gym.make` adds. It may be a wrapper with state itself."""
    while isinstance(env, TimeLimit | OrderEnforcing | PassiveEnvChecker):
        env = env.env
    return env


def _rng_of(env: Env) -> State:
    return {"rng": env.np_random.bit_generator.state}
