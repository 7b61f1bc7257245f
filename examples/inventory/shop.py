"""A shop that orders one product each morning, and a rule for it. The demand is made up."""

import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

with Path(__file__).with_name("demand.csv").open() as file:  # Each year's mean for each weekday.
    MEAN_DEMAND = {
        int(row.pop("year")): [*map(float, row.values())] for row in csv.DictReader(file)
    }

CASE, MOST_CASES, SHELF = 8, 6, 100  # Units in a case, cases in an order, units that fit.
MARGIN, HOLDING_COST, DELIVERY_FEE = 1.0, 0.2, 2.0
LEAD_DAYS, PROMOTION_CHANCE = 2, 0.15


class Shop(gym.Env):
    """An order arrives two days later. A promotion, announced as far ahead, doubles demand.

    An episode is eight weeks of one of `years`.
    """

    def __init__(self, years=(2025,)):
        self.years = years
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, SHELF, (1,)),
            arriving=spaces.Box(0, CASE * MOST_CASES, (LEAD_DAYS,)),
            last_week=spaces.Box(0, SHELF, (7,)),  # Demand without promotions, oldest first.
            weekday=spaces.Discrete(7),
            promotions=spaces.MultiBinary(LEAD_DAYS + 1),
        )
        self.action_space = spaces.Discrete(MOST_CASES + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.year, self.day, self.stock = int(self.np_random.choice(self.years)), 0, 20
        self.last_week = self.np_random.poisson(MEAN_DEMAND[self.year]).tolist()
        self.arriving, self.promotions = [0] * LEAD_DAYS, [0] * (LEAD_DAYS + 1)
        return self.observe(), {}

    def step(self, cases):
        self.stock = min(self.stock + self.arriving[0], SHELF)
        usual = self.np_random.poisson(MEAN_DEMAND[self.year][self.day % 7])
        demand = usual * (1 + self.promotions[0])
        sold = min(demand, self.stock)
        self.stock -= sold
        profit = MARGIN * sold - HOLDING_COST * self.stock - DELIVERY_FEE * (cases > 0)

        self.day += 1
        self.last_week = [*self.last_week[1:], usual]
        self.arriving = [*self.arriving[1:], CASE * cases]
        self.promotions = [*self.promotions[1:], self.np_random.random() < PROMOTION_CHANCE]
        return self.observe(), profit, False, self.day == 56, {"lost_sales": demand - sold}

    def observe(self):
        return {
            "stock": np.float32([self.stock]),
            "arriving": np.float32(self.arriving),
            "last_week": np.float32(self.last_week),
            "weekday": self.day % 7,
            "promotions": np.int8(self.promotions),
        }

    def get_state(self):
        return self.year, self.day, self.stock, self.last_week, self.arriving, self.promotions

    def set_state(self, state):
        self.year, self.day, self.stock, self.last_week, self.arriving, self.promotions = state


def rule(observation, days=3.75):
    """Order what brings the units on the shelf and on their way up to so many days of demand."""
    held = observation["stock"].sum() + observation["arriving"].sum()
    missing = days * observation["last_week"].mean() - held
    return min(max(round(missing / CASE), 0), MOST_CASES)
