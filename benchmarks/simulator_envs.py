"""The simulators that `real_simulators.py` measures with. They travel as a bundle."""

import ctypes
import random
import time

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv


class Waiting(CartPoleEnv):
    """A step waits 20 ms, give or take half."""

    def step(self, action):
        time.sleep(random.uniform(0.01, 0.03))
        return super().step(action)


class SlowToStart(CartPoleEnv):
    def __init__(self):
        time.sleep(5)
        super().__init__()


class Faulty(PendulumEnv):
    """One step in `every` raises, gives NaN, crashes or hangs, whatever the seed."""

    def __init__(self, every=None):
        super().__init__()
        self.every, self.luck = every, random.SystemRandom()

    def step(self, action):
        observation, *rest = super().step(action)
        match self.luck.randrange(4 * self.every) if self.every else None:
            case 0:
                raise RuntimeError("the solver diverged")
            case 1:
                observation = observation * np.nan
            case 2:
                ctypes.string_at(0)
            case 3:
                ctypes.PyDLL(None).sleep(600)
        return observation, *rest


class Pendulums(VectorEnv):
    """Gymnasium's pendulum, many at once in NumPy, with episodes of 200 steps."""

    single_observation_space = Box(np.float32([-1, -1, -8]), np.float32([1, 1, 8]))
    single_action_space = Box(-2, 2, (1,))

    def __init__(self, size):
        self.num_envs, self.metadata = size, {"autoreset_mode": AutoresetMode.SAME_STEP}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.speed = self.np_random.uniform(-1, 1, (2, self.num_envs)) * [[np.pi], [1]]
        self.t = 0
        return self.observe(), {}

    def step(self, actions):
        torque = np.clip(actions[:, 0], -2, 2)
        tilt = (self.angle + np.pi) % (2 * np.pi) - np.pi
        rewards = -(tilt**2 + 0.1 * self.speed**2 + 0.001 * torque**2)
        self.speed = np.clip(self.speed + 0.05 * (15 * np.sin(self.angle) + 3 * torque), -8, 8)
        self.angle, self.t = self.angle + 0.05 * self.speed, self.t + 1
        shown, cut = self.observe(), np.full(self.num_envs, self.t == 200)
        if self.t < 200:
            return shown, rewards, np.zeros_like(cut), cut, {}
        return self.reset()[0], rewards, ~cut, cut, {"final_obs": shown, "_final_obs": cut}

    def observe(self):
        return np.stack([np.cos(self.angle), np.sin(self.angle), self.speed], 1, dtype=np.float32)
