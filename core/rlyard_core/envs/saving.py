"""Saving environments in the middle of their episodes.

Pickling or copying an environment silently loses the state of a native simulator, so there are two
other ways. An environment that offers neither starts new episodes when its job resumes.
"""

import logging
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from rlyard_core.arrays import Array, State
from rlyard_core.envs.atari import Serving
from rlyard_core.envs.plain_data import decode, encode
from rlyard_core.envs.tables import Table
from rlyard_core.envs.wrappers import FrameSkip, FrameStack, Rendered
from rlyard_core.errors import headline
from rlyard_core.spaces import Spaces

log = logging.getLogger(__name__)

# In these, an episode depends only on the generators at its reset and on its actions. That is not
# so everywhere: BipedalWalker carries hidden state from one episode into the next.
_TESTED_FAMILIES = (
    "gymnasium.envs.classic_control.",
    "gymnasium.envs.mujoco.",
    "gymnasium.envs.toy_text.",
    "gymnasium.envs.box2d.lunar_lander",
    "ale_py.",
)
_LONGEST_REPLAY = 100_000

# The wrappers that carry nothing from one episode into the next, with what they hold within one.
_EPISODIC: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((FrameSkip, Rendered, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker), ()),
    **dict.fromkeys((wrappers.ClipAction, wrappers.ClipReward, wrappers.RescaleAction), ()),
    **dict.fromkeys((wrappers.FilterObservation, wrappers.FlattenObservation), ()),
    **dict.fromkeys((wrappers.GrayscaleObservation, wrappers.ResizeObservation), ()),
    **dict.fromkeys((wrappers.ReshapeObservation, wrappers.RescaleObservation), ()),
    **dict.fromkeys((wrappers.AtariPreprocessing, Serving), ()),  # Only ever replayed.
    FrameStack: ("stacks",),
    wrappers.TimeLimit: ("_elapsed_steps",),
    wrappers.TimeAwareObservation: ("timesteps",),
    wrappers.FrameStackObservation: ("obs_queue",),
}


class Keeper:
    """The way for environments that cannot be saved, and the base of the others."""

    def __init__(self, tables: list[Table]) -> None:
        self._tables = tables

    def before_reset(self, index: int, seed: int | None) -> None:
        pass

    def after_step(self, actions: Array) -> None:
        pass

    def save(self) -> list[Any] | None:
        return None

    def restore(self, saved: list[Any], observations: Array | None) -> bool:
        """The tables already hold their saved scores and lengths."""
        return False


class ReplayKeeper(Keeper):
    """Records how each episode began and what was done in it, and plays that again."""

    def __init__(self, tables: list[Table], spaces: Spaces) -> None:
        super().__init__(tables)
        self._codec = spaces.actions
        self._origins: list[State] = [{} for _ in tables]
        self._actions: list[Array] = []
        self._trim_at = 0

    def before_reset(self, index: int, seed: int | None) -> None:
        env = self._tables[index].env
        self._origins[index] = {"seed": seed} if seed is not None else _chance_of(env)

    def after_step(self, actions: Array) -> None:
        self._actions.append(actions.copy())
        if len(self._actions) > self._trim_at:
            del self._actions[: -min(self._longest(), _LONGEST_REPLAY)]
            self._trim_at = 2 * len(self._actions) + 100

    def save(self) -> list[Any] | None:
        if self._longest() > _LONGEST_REPLAY:
            return None
        return [self._origins, np.array(self._actions[len(self._actions) - self._longest() :])]

    def restore(self, saved: list[Any], observations: Array | None) -> bool:
        self._origins, actions = saved
        self._actions = list(actions)
        for index, (table, origin) in enumerate(zip(self._tables, self._origins, strict=True)):
            taken = actions[len(actions) - table.length :]
            _restore_chance(table.env, origin)
            table.reset(origin.get("seed"))
            for action in taken:
                table.step(self._codec.split(action))
            reached = table.rows.successors if len(taken) else table.rows.observations
            if observations is None or not np.array_equal(reached[0], observations[index]):
                return False
        return True

    def _longest(self) -> int:
        return max(table.length for table in self._tables)


class OwnStateKeeper(Keeper):
    """Uses the environment's `get_state()` and `set_state(state)`."""

    _has_warned = False

    def save(self) -> list[Any] | None:
        try:
            return [own_state(table.env) for table in self._tables]
        except Exception as error:
            if not self._has_warned:
                log.warning(
                    "get_state() failed, so a resume will not be exact: %s", headline(error)
                )
            self._has_warned = True
            return None

    def restore(self, saved: list[Any], observations: Array | None) -> bool:
        try:
            for table, state in zip(self._tables, saved, strict=True):
                restore_own_state(table.env, state)
        except Exception as error:
            log.warning("set_state() failed: %s", headline(error))
            return False
        return True


def choose_keeper(tables: list[Table], spaces: Spaces) -> Keeper:
    *_, inner = _layers(tables[0].env)
    if type(inner).__module__.startswith(_TESTED_FAMILIES) and not isinstance(inner, gym.Wrapper):
        return ReplayKeeper(tables, spaces)
    if hasattr(inner, "get_state") and hasattr(inner, "set_state"):
        return OwnStateKeeper(tables)
    return Keeper(tables)


def why_unsaved(env: Any) -> str:
    *_, inner = _layers(env)
    kind = "wrapper" if isinstance(inner, gym.Wrapper) else "environment"
    return f"the {kind} {type(inner).__name__} has no get_state() and set_state(state)"


def own_state(env: Any) -> State:
    *outer, inner = _layers(env)
    held = [[getattr(layer, name) for name in _EPISODIC[type(layer)]] for layer in outer]
    return _chance_of(env) | {"own": encode(inner.get_state()), "wrappers": encode(held)}


def restore_own_state(env: Any, state: State) -> None:
    env.reset(seed=0)
    *outer, inner = _layers(env)
    inner.set_state(decode(state["own"]))
    for layer, values in zip(outer, decode(state["wrappers"]), strict=True):
        vars(layer).update(zip(_EPISODIC[type(layer)], values, strict=True))
    _restore_chance(env, state)


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers that we know, and then what lies under them: perhaps one that we do not."""
    yield env
    while type(env) in _EPISODIC:
        yield (env := env.env)


def _chance_of(env: Any) -> State:
    base, chance = env.unwrapped, {}
    if isinstance(rng := getattr(base, "np_random", None), np.random.Generator):
        chance["rng"] = rng.bit_generator.state
    if type(base).__module__.startswith("ale_py."):
        chance["emulator"] = encode(base.clone_state(include_rng=True).serialize())
    return chance


def _restore_chance(env: Any, chance: State) -> None:
    base = env.unwrapped
    if "emulator" in chance:
        from ale_py import ALEState

        env.reset(seed=0)
        base.restore_state(ALEState(decode(chance["emulator"])))
    if "rng" in chance:
        base.np_random.bit_generator.state = chance["rng"]
