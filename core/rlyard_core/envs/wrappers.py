"""The wrappers behind `frame_skip`, `frame_stack` and `from_pixels`."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
import torch
from torch.nn.functional import interpolate

from rlyard_core.arrays import Array
from rlyard_core.envs.answers import as_reward, split_reset
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.spaces.tree import MASK_KEY, assemble, mask_space, stacked

Env = gym.Env[Any, Any]
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_SIDE = 84


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats each action, and sums the rewards."""

    def __init__(self, env: Env, repeats: int) -> None:
        super().__init__(env)
        self._repeats = repeats
        self.on_skipped_info: Callable[[Any], None] = lambda info: None

    def step(self, action: Any) -> Step:
        total = 0.0
        for left in reversed(range(self._repeats)):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += as_reward(reward)
            if terminated or truncated or not left:
                break
            self.on_skipped_info(info)
        return observation, total, terminated, truncated, info


class FrameStack(gym.Wrapper[Any, Any, Any, Any]):
    """Shows the latest observations, oldest first. An episode's first stands in for earlier ones.

    Gymnasium's own keeps references, so an environment that reuses its buffer would fill the stack
    with its newest frame.
    """

    def __init__(self, env: Env, count: int) -> None:
        super().__init__(env)
        self._count, self._parts = count, ObservationCodec(env.observation_space).parts
        self.observation_space = stacked(env.observation_space, count)
        self.stacks: list[Array] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        observation, info = split_reset(self.env.reset(seed=seed, options=options))
        self.stacks = [part.read_one(observation).repeat(self._count, 0) for part in self._parts]
        return self._shown(), info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        pairs = zip(self.stacks, self._parts, strict=True)
        self.stacks = [
            np.concatenate([stack[1:], part.read_one(observation)]) for stack, part in pairs
        ]
        return self._shown(), reward, terminated, truncated, info

    def _shown(self) -> Any:
        return assemble(self.observation_space, iter(self.stacks))


class Rendered(gym.ObservationWrapper[Any, Any, Any]):
    """Shows what the environment draws, scaled to a square, instead of all but an action mask."""

    def __init__(self, env: Env, keeps_mask: bool) -> None:
        super().__init__(env)
        picture = gym.spaces.Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)
        self._mask = mask = mask_space(env.observation_space) if keeps_mask else None
        self.observation_space = (
            picture if mask is None else gym.spaces.Dict({MASK_KEY: mask, "pixels": picture})
        )

    def observation(self, observation: Any) -> Any:
        drawn = torch.from_numpy(picture_of(self.env)).permute(2, 0, 1)[None]
        scaled = interpolate(drawn, (_SIDE, _SIDE), mode="bilinear", antialias=True)
        pixels = scaled[0].permute(1, 2, 0).numpy()
        return pixels if self._mask is None else {MASK_KEY: observation[MASK_KEY], "pixels": pixels}


def picture_of(env: Any) -> Array:
    picture = np.asarray(env.render())
    if picture.ndim != 3 or picture.shape[2] not in (3, 4):
        raise ValueError(
            "render() must return an array of shape (height, width, 3) when render_mode is "
            f"rgb_array, and gave one of shape {picture.shape}"
        )
    return np.array(picture[..., :3], np.uint8, order="C")


def wrapper_names(env: Any) -> frozenset[str]:
    """Of the wrappers around an environment or a batch, and of their base classes."""
    names: set[str] = set()
    while True:
        is_wrapper = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
        inner = env.env if is_wrapper else getattr(env, "__dict__", {}).get("venv")  # SB3's.
        if inner is None:
            return frozenset(names)
        names.update(each.__name__ for each in type(env).__mro__)
        env = inner
