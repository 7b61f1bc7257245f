"""Play an ONNX policy beside a hand-written rule. This needs onnxruntime, and not rlyard."""

import sys

import numpy as np
import onnxruntime
from shop import CASE, MOST_CASES, Shop

session = onnxruntime.InferenceSession(sys.argv[1])


def learned(observation):
    inputs = {f"observation.{key}": np.array([value]) for key, value in observation.items()}
    return session.run(["action"], inputs)[0][0]


def order_up_to(level):
    """Order what brings the units on the shelf and on their way up to `level`."""

    def rule(observation):
        missing = level - observation["stock"].sum() - observation["arriving"].sum()
        return min(max(round(missing / CASE), 0), MOST_CASES)

    return rule


def profit(decide, episodes=100):
    shop, total = Shop(), 0.0
    for seed in range(episodes):
        (observation, _), is_over = shop.reset(seed=seed), False
        while not is_over:
            observation, reward, _, is_over, _ = shop.step(decide(observation))
            total += reward
    return total / episodes


best, level = max((profit(order_up_to(level)), level) for level in range(24, 80, 4))
print(f"Ordering up to {level}, the best level: {best:.0f}")
print(f"The learned policy: {profit(learned):.0f}")
