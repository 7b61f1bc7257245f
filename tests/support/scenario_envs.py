"""Environments that have attributes and reset options, and controllers to play them."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from simulators import batched


class Wage(gym.Env):
    """Pays `wage` at each of `length` steps, and shows the wage that its reset saw."""

    observation_space, action_space = Box(0, 100, (1,)), Discrete(2)

    def __init__(self, length=3):
        self.length, self.wage = length, 1

    def reset(self, *, seed=None, options=None):
        self.t, self.promised = 0, self.wage
        return np.float32([self.promised]), {}

    def step(self, action):
        self.t += 1
        return np.float32([self.promised]), float(self.wage), self.t == self.length, False, {}

    def get_state(self):
        return self.t, self.promised

    def set_state(self, state):
        self.t, self.promised = state


class Crew(ParallelEnv):
    """Two agents, each on a `Wage`."""

    metadata: ClassVar = {}

    def __init__(self):
        self.possible_agents, self.wage = ["a", "b"], 1

    def observation_space(self, agent):
        return Wage.observation_space

    def action_space(self, agent):
        return Wage.action_space

    def reset(self, seed=None, options=None):
        self.t, self.agents = 0, self.possible_agents
        return self.each(np.float32([self.wage])), {}

    def step(self, actions):
        self.t += 1
        self.agents = self.agents if self.t < 3 else []
        shown, is_over = self.each(np.float32([self.wage])), self.each(self.t == 3)
        return shown, self.each(self.wage), is_over, self.each(False), {}

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)


def wrapped_crew():
    return BaseParallelWrapper(Crew())


class Tank(gym.Env):
    """Keep a level, in float64, near a target. `info` tells the water used, and seldom a spill."""

    action_space = Box(0, 1000, (1,), np.float64)

    def __init__(self, length=6, gauges=1, most=1000):
        self.length, self.gauges = length, gauges
        self.action_space = Box(0, most, (1,), np.float64)
        self.observation_space = Dict(level=Box(0, 2e9, (gauges,), np.float64), hour=Discrete(24))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour = self.first = (options or {}).pop("hour", 0)
        self.level = 1e9 + self.np_random.normal()
        return self.show(), {}

    def step(self, action):
        self.level += action[0] - self.np_random.uniform(0, 2)
        self.hour += 1
        info = {"used": action[0]} | ({"spill": 1} if self.level > 1e9 + 1.5 else {})
        is_over = self.hour - self.first == self.length
        return self.show(), self.hour - abs(self.level - 1e9), False, is_over, info

    def show(self):
        return {"level": np.full(self.gauges, self.level), "hour": self.hour % 24}


def tanks(kind):
    return batched(kind, Tank)


class Gamble(Wage):
    """Pays what it drew from the global generator, once when it was made and once at each reset."""

    def __init__(self):
        super().__init__(length=1)
        self.stake = np.random.random()

    def reset(self, **options):
        self.wage = self.stake + np.random.random()
        return super().reset(**options)


def top_up(observation, gain=1.0):
    return np.array([gain * (1e9 + 1 - observation["level"][0]) + observation["hour"] / 7])


class Integrator:
    def __init__(self, gain):
        self.gain, self.total = gain, 0.0

    def __call__(self, observation):
        self.total += 1e9 - observation["level"][0]
        return np.array([1 + self.gain * self.total])


def constant(observation, action):
    return action


def toward_the_goal(observation):
    return observation[1] > 0


def name_the_side(observation):
    return int(observation[0] > 0)


def broken(observation):
    return observation["depth"]


def not_a_number(observation):
    return [np.nan]
