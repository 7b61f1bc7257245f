"""An environment of the old `gym` as a Gymnasium one, through Shimmy."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, cast

import gym
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.utils.step_api_compatibility import convert_to_terminated_truncated_step_api
from shimmy.openai_gym_compatibility import GymV21CompatibilityV0

from rlyard_core.arrays import State
from rlyard_core.envs.saving import lacks_state
from rlyard_core.envs.wrappers import Env, Step

# What `gym.make` adds. Each knows only its own version's interface, and the checker needs NumPy 1.
_STOCK_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "StepAPICompatibility")
_ANY = "**"  # Among a method's parameters: even the innermost layer takes any keyword.
_RENAMED = {"render.modes": "render_modes", "video.frames_per_second": "render_fps"}


def adapt(old: Any, render_mode: str | None, limit: int | None) -> Env:
    """Its outermost time limits become Gymnasium's, whose count a checkpoint can hold."""
    limits = [limit]
    while type(old).__module__.startswith("gym.") and type(old).__name__ in _STOCK_WRAPPERS:
        limits.append(vars(old).get("_max_episode_steps"))
        old = old.env
    for layer in _layers(old):
        if type(layer).__name__ == "PassiveEnvChecker":  # Under a user's wrapper, it stays idle.
            layer.checked_reset = layer.checked_step = layer.checked_render = True
    env = OldGymEnv(old, render_mode)
    steps = min(filter(None, limits), default=None)
    return gymnasium.wrappers.TimeLimit(env, steps) if steps else env


class OldGymEnv(GymV21CompatibilityV0):  # type: ignore[misc]
    """Shimmy converts the spaces, and passes on other attributes, such as `action_masks`.

    It has one class for the interface of 0.21 and one for that of 0.26. But the versions between
    them mixed the two, and so do users, so each method here goes by what it finds.
    """

    gym_env: Any
    metadata: dict[str, Any]

    def __init__(self, old: Any, render_mode: str | None) -> None:
        super().__init__(env=old, render_mode=render_mode or getattr(old, "render_mode", None))
        self.spec = Registration("OldGym")  # A time limit is read from here.
        self.metadata = {_RENAMED.get(key, key): each for key, each in self.metadata.items()}
        kind = "wrapper" if isinstance(old, gym.Wrapper) else "environment"
        self.why_unsaved = lacks_state(kind, old)
        self._reset_takes = _parameters(self.gym_env, "reset")
        takes = _parameters(self.gym_env, "render")  # 0.25 hides them behind a decorator.
        has_mode = getattr(old, "render_mode", None) is not None
        self._needs_mode = "mode" in takes or (_ANY in takes and not has_mode)

    def __getattr__(self, name: str) -> Any:
        if name in ("get_state", "set_state"):
            # Asked of the class, since a wrapper would pass the call on, and lose its own state.
            getattr(type(self.gym_env), name)
            return getattr(self, f"_{name}")
        if name == "gym_env":  # While it is being copied.
            raise AttributeError(name)
        return super().__getattr__(name)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        gymnasium.Env.reset(self, seed=seed)
        if seed is not None and "seed" not in self._reset_takes:
            self._seed_apart(seed)
        given = {"seed": seed, "options": options, "return_info": True}
        loose = {"seed", "options"} if options else {"seed"}
        takes = self._reset_takes | (loose if _ANY in self._reset_takes else set())
        if options and "options" not in takes:
            raise TypeError("its reset() takes no options. Add that argument, or use kwargs")
        answer = self.gym_env.reset(**{key: each for key, each in given.items() if key in takes})
        self._show()
        return (answer[0], answer[1] or {}) if self._has_info(answer) else (answer, {})

    def step(self, action: Any) -> Step:
        *answer, info = self.gym_env.step(action)
        if len(answer) not in (3, 4):
            raise ValueError(f"it must return four or five values, not {len(answer) + 1}")
        self._show()
        copied: Any = (*answer, dict(info or {}))  # Converting takes out `TimeLimit.truncated`.
        return cast(Step, convert_to_terminated_truncated_step_api(copied))

    def render(self) -> Any:
        if self._needs_mode:
            return self.gym_env.render(mode=self.render_mode or "human")
        return self.gym_env.render()

    def _show(self) -> None:
        if self.render_mode == "human" and self._needs_mode:
            self.render()

    def _seed_apart(self, seed: int) -> None:
        """For a `reset` that takes no seed. Since 0.22, every environment has an `np_random`."""
        if "seed" in inspect.signature(gym.Env.reset).parameters and isinstance(
            getattr(self.gym_env.unwrapped, "np_random", None), np.random.Generator
        ):
            gym.Env.reset(self.gym_env.unwrapped, seed=seed)
        if callable(getattr(self.gym_env, "seed", None)):
            self.gym_env.seed(seed)

    def _has_info(self, answer: Any) -> bool:
        """An observation may itself be a pair that ends in a dict."""
        match answer, self.observation_space:
            case (_, Mapping() as last), gymnasium.spaces.Tuple(spaces=(_, space)):
                return not (isinstance(space, gymnasium.spaces.Dict) and set(space) == set(last))
            case (_, Mapping() | None), _:
                return True
        return False

    def _get_state(self) -> State:
        state, rng = {"own": self.gym_env.get_state()}, getattr(self.gym_env, "np_random", None)
        if isinstance(rng, np.random.Generator):
            state["rng"] = rng.bit_generator.state
        elif isinstance(rng, np.random.RandomState):
            state["legacy_rng"] = rng.get_state(legacy=False)
        return state

    def _set_state(self, state: State) -> None:
        self.gym_env.set_state(state["own"])
        if "rng" in state:
            self.gym_env.np_random.bit_generator.state = state["rng"]
        elif "legacy_rng" in state:
            self.gym_env.np_random.set_state(state["legacy_rng"])


def _parameters(env: Any, method: str) -> set[str]:
    """The names that a method takes, with those of the layers that its `**kwargs` reach."""
    names: set[str] = set()
    for layer in _layers(env):
        parameters = inspect.signature(getattr(layer, method)).parameters
        names |= parameters.keys()
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            return names
    return names | {_ANY}


def _layers(env: Any) -> Iterator[Any]:
    yield env
    while isinstance(env, gym.Wrapper):
        yield (env := env.env)
