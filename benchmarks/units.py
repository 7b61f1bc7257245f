"""A wrapper that changes the units of an environment."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box


class OtherUnits(gym.Wrapper):
    """Shows (observation + shift) * scale in float64, and pays reward * pay."""

    def __init__(self, env: gym.Env, scale: float = 1, shift: float = 0, pay: float = 1) -> None:
        super().__init__(env)
        self.scale, self.shift, self.pay = scale, shift, pay
        self.observation_space = Box(-np.inf, np.inf, env.observation_space.shape, np.float64)

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return self._shown(observation), info

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return self._shown(observation), float(reward) * self.pay, *rest

    def _shown(self, observation):
        return (observation.astype(np.float64) + self.shift) * self.scale
