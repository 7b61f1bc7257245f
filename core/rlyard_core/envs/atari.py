"""Atari games, preprocessed as in Mnih et al. (2015)."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AtariPreprocessing

from rlyard_core.envs.wrappers import Env, Step

_FIRE = 1


def make_atari(env_id: str, kwargs: dict[str, Any], frame_skip: int) -> Env:
    """Grey 84 x 84 frames, each the maximum of two, after up to 30 idle frames at the start."""
    try:
        import ale_py
        import cv2
    except ImportError as error:
        raise gym.error.DependencyNotInstalled(f"atari: {error}") from error
    cv2.setNumThreads(1)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    if kwargs.get("obs_type") == "ram":
        return gym.make(env_id, disable_env_checker=True, **kwargs | {"frameskip": frame_skip})
    # Most ids skip frames by themselves, and would then be skipped twice.
    settings: dict[str, Any] = kwargs | {"frameskip": 1, "obs_type": "ram"}
    game: Any = gym.make(env_id, disable_env_checker=True, **settings)
    # The preprocessing reads the screen itself, and takes only its size from the game. Asking the
    # game for its RAM saves drawing four frames that nobody looks at.
    game.observation_space = gym.spaces.Box(0, 255, game.unwrapped.ale.getScreenDims(), np.uint8)
    env = AtariPreprocessing(game, frame_skip=frame_skip)
    return Serving(env) if env.get_wrapper_attr("get_action_meanings")()[_FIRE] == "FIRE" else env


class Serving(gym.Wrapper[Any, Any, Any, Any]):
    """Presses fire at the start of each life, which games such as Breakout wait for."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.env.reset(seed=seed, options=options)
        observation, _, _, _, info = self.env.step(_FIRE)
        self._lives, self._must_serve = info["lives"], False
        return observation, info

    def step(self, action: Any) -> Step:
        result = self.env.step(_FIRE if self._must_serve else action)
        self._must_serve, self._lives = result[4]["lives"] < self._lives, result[4]["lives"]
        return result
