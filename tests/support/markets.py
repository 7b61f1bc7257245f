"""An environment whose reward, figures and difficulty can be told apart."""

import os
import signal

from gymnasium.spaces import Box

from simulators import Saved
from toy_envs import is_first


class Market(Saved):
    """Selling, action 1, pays `price` and wears the plant. `level` is no part of its state."""

    def __init__(self, price=1.0, level=1, width=1, fragile=None, **options):
        super().__init__(**options)
        self.price, self.level, self.fragile, self.taken = price, level, fragile, 0
        self.observation_space = Box(0, 1000, (width,))

    def reset(self, *, seed=None, options=None):
        self.note("level", self.level)
        return super().reset(seed=seed)

    def step(self, action):
        self.taken += 1
        if self.fragile and self.taken > 40 and is_first(self.fragile):
            os.kill(os.getpid(), signal.SIGKILL)
        shown, sold, terminated, truncated, _ = super().step(action)
        level = self.level if isinstance(self.level, int | float) else len(self.level)
        info = {"wear": sold, "price": self.price, "level": level}
        return shown, sold * self.price / level, terminated, truncated, info


def market(**kwargs):
    return {"entry_point": "markets:Market", "kwargs": kwargs, "isolate": False}
