"""A battery that buys and sells power at hourly prices, in the units that its owner would use."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

DAYS, EPISODE_HOURS, FORECAST_HOURS = 60, 48, 4
CAPACITY_MWH, EFFICIENCY = 4.0, 0.95


class Battery(gym.Env):
    """The action is megawatts into the battery, and the reward is hundreds of euros.

    Charging from 4 to 8 and selling from 16 to 20 earns about 5.5 an episode. Other years have
    other prices: a daily wave of height `swing` about `base`, with that year's noise.
    """

    observation_space = Dict(
        charge=Box(0, 1, (1,)), price=Box(-500, 3000, (FORECAST_HOURS,)), hour=Discrete(24)
    )
    action_space = Box(-1, 1, (1,))

    def __init__(self, base: float = 80, swing: float = 40, year: int = 0) -> None:
        daily = base + swing * np.sin(np.pi * (np.arange(24) - 12) / 12)
        noise = np.random.default_rng(year).normal(0, swing / 5, 24 * DAYS)
        self.prices = np.tile(daily, DAYS) + noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour, self.stored = 24 * int(self.np_random.integers(DAYS - 5)), 0.0
        self.last_hour = self.hour + EPISODE_HOURS
        return self._observation(), {}

    def step(self, action):
        charged = min(max(float(action[0]), -self.stored), CAPACITY_MWH - self.stored)
        bought = charged / EFFICIENCY if charged > 0 else charged * EFFICIENCY
        cost = self.prices[self.hour] * bought
        self.stored += charged
        self.hour += 1
        return self._observation(), -cost / 100, False, self.hour == self.last_hour, {}

    def _observation(self):
        return {
            "charge": np.float32([self.stored / CAPACITY_MWH]),
            "price": np.float32(self.prices[self.hour : self.hour + FORECAST_HOURS]),
            "hour": self.hour % 24,
        }


gym.register("Battery-v0", Battery)
