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
from rlyard_core.envs.sources.slot import EnvSlot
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


class EnvStateSaver:
    """Saves and restores a batch's copies. This base class is for those that offer no way."""

    def __init__(self, slots: list[EnvSlot], why_unsaved: str | None = None) -> None:
        self._slots, self.why_unsaved = slots, why_unsaved
        self.is_quiet = False  # Otherwise the first failure is logged.

    def before_reset(self, slot: EnvSlot, seed: int | None) -> None:
        pass

    def after_step(self, actions: Array) -> None:
        pass

    def save(self) -> list[Any] | None:
        return None

    def restore(self, saved: list[Any], observations: Array | None) -> bool:
        """The slots already hold their saved scores and lengths."""
        return False


class ReplaySaver(EnvStateSaver):
    """Records how each episode began and what was done in it, and plays that again."""

    def __init__(self, slots: list[EnvSlot], spaces: Spaces) -> None:
        super().__init__(slots)
        self._codec = spaces.actions
        self._origins: list[State] = [{} for _ in slots]
        self._actions: list[Array] = []
        self._trim_at = 0

    def before_reset(self, slot: EnvSlot, seed: int | None) -> None:
        self._origins[slot.index] = {"seed": seed} if seed is not None else _rng_state(slot.env)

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
        for slot, origin in zip(self._slots, self._origins, strict=True):
            taken = actions[len(actions) - slot.length :]
            _restore_rng_state(slot.env, origin)
            slot.reset(origin.get("seed"))
            for action in taken:
                slot.step(self._codec.split(action))
            reached = slot.rows.successors if len(taken) else slot.rows.observations
            if observations is None or not np.array_equal(reached[0], observations[slot.index]):
                return False
        return True

    def _longest(self) -> int:
        return max(slot.length for slot in self._slots)


class OwnStateSaver(EnvStateSaver):
    """Uses the environment's `get_state()` and `set_state(state)`."""

    def save(self) -> list[Any] | None:
        try:
            return [_own_state(slot.env) for slot in self._slots]
        except Exception as error:
            self._note(f"get_state() failed with {headline(error)}")
            return None

    def restore(self, saved: list[Any], observations: Array | None) -> bool:
        try:
            for slot, state in zip(self._slots, saved, strict=True):
                _restore_own_state(slot.env, state)
        except Exception as error:
            self._note(f"set_state() failed with {headline(error)}")
            return False
        return True

    def _note(self, failure: str) -> None:
        if not (self.why_unsaved or self.is_quiet):
            log.warning("A resume cannot be exact: %s", failure)
        self.why_unsaved = failure


def choose_saver(slots: list[EnvSlot], spaces: Spaces) -> EnvStateSaver:
    *_, inner = _layers(slots[0].env)
    if type(inner).__module__.startswith(_TESTED_FAMILIES) and not isinstance(inner, gym.Wrapper):
        return ReplaySaver(slots, spaces)
    if hasattr(inner, "get_state") and hasattr(inner, "set_state"):
        return OwnStateSaver(slots)
    kind = "wrapper" if isinstance(inner, gym.Wrapper) else "environment"
    # An adapter of ours says it in terms of the user's model or class.
    return EnvStateSaver(slots, getattr(inner, "why_unsaved", lacks_state(kind, inner)))


def lacks_state(kind: str, env: object) -> str:
    return f"the {kind} {type(env).__name__} has no get_state() and set_state(state)"


def _own_state(env: Any) -> State:
    *outer, inner = _layers(env)
    held = [[getattr(layer, name) for name in _EPISODIC[type(layer)]] for layer in outer]
    return _rng_state(env) | {"own": encode(inner.get_state()), "wrappers": encode(held)}


def _restore_own_state(env: Any, state: State) -> None:
    env.reset(seed=0)
    *outer, inner = _layers(env)
    inner.set_state(decode(state["own"]))
    holders = [layer for layer in outer if _EPISODIC[type(layer)]]  # The others may come and go.
    for layer, values in zip(holders, filter(None, decode(state["wrappers"])), strict=True):
        vars(layer).update(zip(_EPISODIC[type(layer)], values, strict=True))
    _restore_rng_state(env, state)


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers that we know, and then what lies under them: perhaps one that we do not."""
    yield env
    while type(env) in _EPISODIC:
        yield (env := env.env)


def _rng_state(env: Any) -> State:
    base, state = env.unwrapped, {}
    if isinstance(rng := getattr(base, "np_random", None), np.random.Generator):
        state["rng"] = rng.bit_generator.state
    if type(base).__module__.startswith("ale_py."):
        state["emulator"] = encode(base.clone_state(include_rng=True).serialize())
    return state


def _restore_rng_state(env: Any, state: State) -> None:
    base = env.unwrapped
    if "emulator" in state:
        from ale_py import ALEState

        env.reset(seed=0)
        base.restore_state(ALEState(decode(state["emulator"])))
    if "rng" in state:
        base.np_random.bit_generator.state = state["rng"]
