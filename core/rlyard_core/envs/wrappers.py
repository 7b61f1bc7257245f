"""The wrappers behind `frame_skip` and `from_pixels`."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
import torch
from torch.nn.functional import interpolate

from rlyard_core.arrays import Array
from rlyard_core.envs.answers import as_reward

Env = gym.Env[Any, Any]
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_SIDE = 84


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats each action, and sums the rewards."""

    def __init__(self, env: Env, repeats: int) -> None:
        super().__init__(env)
        self._repeats = repeats

    def step(self, action: Any) -> Step:
        total = 0.0
        for _ in range(self._repeats):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += as_reward(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class Rendered(gym.ObservationWrapper[Array, Any, Any]):
    """Shows what the environment draws, scaled to a square, instead of its observation."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)

    def observation(self, observation: Any) -> Array:
        drawn = torch.from_numpy(picture_of(self.env)).permute(2, 0, 1)[None]
        scaled = interpolate(drawn, (_SIDE, _SIDE), mode="bilinear", antialias=True)
        return scaled[0].permute(1, 2, 0).numpy()


def picture_of(env: Any) -> Array:
    picture = np.asarray(env.render())
    if picture.ndim != 3 or picture.shape[2] not in (3, 4):
        raise ValueError(
            "render() must return an array of shape (height, width, 3) when render_mode is "
            f"rgb_array, and gave one of shape {picture.shape}"
        )
    return np.array(picture[..., :3], np.uint8, order="C")
