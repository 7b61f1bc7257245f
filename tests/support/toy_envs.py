"""Tiny environments with known answers. Name one as `toy_envs:Name-v0`."""

import ctypes
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text

SEEN = []  # Every action that a Constant has been given in this process.


def is_first(marker):
    """True for one caller alone, in whichever process, who makes that file."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Constant(gym.Env):
    """Pays `reward` at every step, whatever is done."""

    def __init__(self, continuous=False, terminate_at=None, reward=1.0, low=-1.0, high=1.0):
        self.observation_space = Box(-np.inf, np.inf, (2,))
        self.action_space = Box(low, high, (1,)) if continuous else Discrete(2)
        self.terminate_at, self.reward = terminate_at, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and "TOY_SEEDS" in os.environ:
            (Path(os.environ["TOY_SEEDS"]) / str(seed)).touch()
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        SEEN.append(action)
        self.steps += 1
        return self.observe(), self.reward, self.steps == self.terminate_at, False, {}

    def observe(self):
        return np.ones(2, np.float32)


class Fading(Constant):
    """Pays less for each step that any copy in this process has taken."""

    def step(self, action):
        self.reward = 1000 / (1 + len(SEEN))
        return super().step(action)


class Showing(Constant):
    def __init__(self, shown):
        super().__init__()
        self.observe = lambda: np.float32(shown)


class Counter(Constant):
    """Shows the step of its episode, in one array that it overwrites."""

    def observe(self):
        self.shown = getattr(self, "shown", np.zeros(2, np.float32))
        self.shown[:] = self.steps
        return self.shown


class RandomLength(Constant):
    """Lasts 1 step or 20, at even odds."""

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.terminate_at = 1 if self.np_random.random() < 0.5 else 20
        return result


class Sign(gym.Env):
    """One step. Shows 1000 +/- 0.01, and pays for the action that matches the side.

    The best actions are 12 and 18 in Box(10, 20), or 5 and 6 in Discrete(2, start=5).
    """

    def __init__(self, continuous=False, centre=1000.0, spread=0.01, endless=False):
        self.endless = endless
        self.observation_space = Box(-np.inf, np.inf, (1,))
        self.action_space = Box(10, 20, (1,)) if continuous else Discrete(2, start=5)
        self.continuous, self.centre, self.spread = continuous, centre, spread

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        self.shown = np.array([self.centre + self.spread * (2 * self.side - 1)], np.float32)
        return self.shown, {}

    def step(self, action):
        assert 10 <= action[0] <= 20 if self.continuous else action in (5, 6), action
        if self.continuous:
            reward = 1 - abs(action[0] - (12, 18)[self.side]) / 3
        else:
            reward = float(action == 5 + self.side)
        return self.shown, reward, not self.endless, False, {}


class Troubled(Constant):
    """Does `trouble` at its `at`-th step. With `once`, only while that file does not exist."""

    def __init__(self, trouble=None, at=1, once=None, delay=0.0, **kwargs):
        super().__init__(terminate_at=10, **kwargs)
        self.trouble, self.at, self.once, self.delay = trouble, at, once, delay
        self.lifetime = 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        time.sleep(self.delay)
        self.lifetime += 1
        if self.lifetime != self.at or (self.once and not is_first(self.once)):
            return observation, reward, *rest
        match self.trouble:
            case "raise":
                raise ValueError("the pump is dry")
            case "nan_reward":
                reward = float("nan")
            case "nan_observation":
                observation = observation * np.nan
            case "segfault":
                ctypes.string_at(0)
            case "sigkill":
                os.kill(os.getpid(), 9)
            case "exit":
                os._exit(3)
            case "hang":
                subprocess.Popen(["sleep", "600"])
                print("hanging")
                ctypes.PyDLL(None).sleep(600)  # Holds the GIL, so no thread or handler can run.
            case "print":
                print('{"kind": "ended", "finished": true}')
                print("\x1b]0;title\x07[bold]café\0", file=sys.stderr)
                print("variables:", *sorted(os.environ))
        return observation, reward, *rest


class Drifting(gym.Env):
    """Carries state across episodes, and draws on its own generator and on the global ones."""

    observation_space = Box(-np.inf, np.inf, (2,))
    action_space = Box(-1, 1, (1,))

    def __init__(self):
        self.memory = {"position": np.zeros(2), ("episodes", 0): np.int32(0)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.memory["episodes", 0] += 1
        return self.memory["position"].astype(np.float32), {}

    def step(self, action):
        noise = self.np_random.normal() + np.random.normal() + random.gauss(0, 1)
        self.memory["position"] = 0.9 * self.memory["position"] + [action[0], noise]
        reward = float(self.memory["position"][0] + self.memory["episodes", 0] % 3)
        return self.memory["position"].astype(np.float32), reward, False, False, {}


class Saveable(Drifting):
    def __init__(self, extra=None):
        super().__init__()
        self.extra = object() if extra else None

    def get_state(self):
        return self.memory, self.extra

    def set_state(self, state):
        self.memory, self.extra = state


class Spaced(Constant):
    def __init__(self, kind):
        super().__init__()
        if kind == "text":
            self.observation_space = Dict(note=Text(9))
        elif kind == "multi_discrete_actions":
            self.action_space = MultiDiscrete([2, 2])
        elif kind == "unbounded_actions":
            self.action_space = Box(-np.inf, np.inf, (1,))


class Turnstile(gym.Env):
    """Two gates that look alike open to actions 0 and then 1, and every step costs 1.

    A fair coin gets through in 4 steps on average, and a fixed action never does.
    """

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.passed = 0
        return 0, {}

    def step(self, action):
        self.passed += int(action == self.passed)
        return 0, -1.0, self.passed == 2, False, {}


class NeedsMujoco(Constant):
    def __init__(self):
        raise gym.error.DependencyNotInstalled("MuJoCo is not installed")


for each in (
    Constant,
    Counter,
    Fading,
    Showing,
    RandomLength,
    Sign,
    Troubled,
    Drifting,
    Saveable,
    Spaced,
    Turnstile,
    NeedsMujoco,
):
    gym.register(f"{each.__name__}-v0", entry_point=each, disable_env_checker=True)
