"""A stall whose right answers are known, and controllers for it."""

import ctypes
import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Stall(gym.Env):
    """Two steps. Action 1 earns `price`, and each step adds the day's luck, which the seed sets."""

    made = 0  # In this process.

    def __init__(self, price=1.0, size=2, fault=None, gate=None):
        self.observation_space = gym.spaces.Box(-1, 1, (size,))
        self.action_space = gym.spaces.Discrete(2)
        self.price, self.fault, self.gate = price, fault, gate
        Stall.made += 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.luck, self.steps = self.np_random.normal(0, 10), 0
        self.bonus = (options or {}).get("bonus", 0)
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        if self.fault == "raise":
            raise RuntimeError(f"No market today: {os.environ.get('STALL_TOKEN')}")
        if self.fault == "crash":
            ctypes.string_at(0)
        if self.fault == "signal":
            signal.raise_signal(signal.SIGTERM)
        if self.fault == "hang":
            time.sleep(1000)
        while self.gate and not Path(self.gate).exists():
            Path(f"{self.gate}.waiting").touch()
            time.sleep(0.02)
        self.steps += 1
        profit = self.price * int(action)
        info = {"profit": profit, "sold": bool(action), "made": Stall.made}
        if self.luck > 0:
            info["lucky"] = True
        seen = np.zeros(self.observation_space.shape, np.float32)
        return seen, profit + self.luck + self.bonus, self.steps == 2, False, info


def sell(observation):
    return 1


def wait(observation):
    return 0
