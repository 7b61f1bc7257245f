"""A shop that orders one product each morning. The demand figures are made up."""

import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

with Path(__file__).with_name("demand.csv").open() as file:
    MEAN_DEMAND = [float(row["mean_demand"]) for row in csv.DictReader(file)]

CASE, MOST_CASES, SHELF = 8, 6, 100  # Units in a case, cases in an order, units that fit.
MARGIN, HOLDING_COST, DELIVERY_FEE = 1.0, 0.2, 2.0
LEAD_DAYS = 2


class Shop(gym.Env):
    """An order arrives two days later. A promotion, announced as far ahead, doubles demand."""

    def __init__(self, days=56, promotion_chance=0.15):
        self.days, self.promotion_chance = days, promotion_chance
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, SHELF, (1,)),
            arriving=spaces.Box(0, CASE * MOST_CASES, (LEAD_DAYS,)),
            weekday=spaces.Discrete(7),
            promotions=spaces.MultiBinary(LEAD_DAYS + 1),
        )
        self.action_space = spaces.Discrete(MOST_CASES + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.stock = 0, 20
        self.arriving, self.promotions = [0] * LEAD_DAYS, [0] * (LEAD_DAYS + 1)
        return self.observe(), {}

    def step(self, cases):
        self.stock = min(self.stock + self.arriving[0], SHELF)
        demand = self.np_random.poisson(MEAN_DEMAND[self.day % 7] * (1 + self.promotions[0]))
        sold = min(demand, self.stock)
        self.stock -= sold
        profit = MARGIN * sold - HOLDING_COST * self.stock - DELIVERY_FEE * (cases > 0)

        self.day += 1
        self.arriving = [*self.arriving[1:], CASE * cases]
        self.promotions = [*self.promotions[1:], self.np_random.random() < self.promotion_chance]
        info = {"lost_sales": demand - sold, "sold_out": sold < demand}
        return self.observe(), profit, False, self.day == self.days, info

    def observe(self):
        return {
            "stock": np.float32([self.stock]),
            "arriving": np.float32(self.arriving),
            "weekday": self.day % 7,
            "promotions": np.int8(self.promotions),
        }

    def get_state(self):
        return self.day, self.stock, self.arriving, self.promotions

    def set_state(self, state):
        self.day, self.stock, self.arriving, self.promotions = state
