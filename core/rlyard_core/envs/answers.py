"""Reading what an environment returns: harmless slips are accepted, and others are named."""

import math
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlyard_core.arrays import detached
from rlyard_core.errors import TrainingError, headline
from rlyard_schemas.errors import FaultCode

LARGEST_REWARD = 3e38

# What Python says, in our code or in a wrapper's, when it meets the interface of the old Gym.
_OLD_INTERFACE = {
    "(expected 5, got 4)": "step() must return five values, where the old Gym returned four: "
    "observation, reward, terminated, truncated, info.",
    "unexpected keyword argument 'seed'": "Write reset(self, *, seed=None, options=None).",
    "unexpected keyword argument 'options'": "Write reset(self, *, seed=None, options=None).",
}
_PIN_GYM = (
    "It seems to be written for gym 0.21 or so, and a later gym is installed. Put gym==0.23.1, "
    "which has that interface, in a requirements.txt beside your code."
)
_NO_CHECKER = "The old gym's checker needs NumPy 1. Give gym.make disable_env_checker=True."


def as_reward(value: Any) -> float:
    try:
        array = np.asarray(detached(value))
        if value is None or array.dtype.kind not in "biufO":
            raise TypeError
        reward = float(array.item())
    except (TypeError, ValueError):
        raise ValueError(f"the reward must be one number, not {value!r:.100}") from None
    if not math.isfinite(reward):
        raise ValueError("the reward is NaN or infinite")
    if abs(reward) >= LARGEST_REWARD:
        raise ValueError(f"the reward, {reward:g}, is too large for float32")
    return reward


def split_reset(answer: Any) -> tuple[Any, Mapping[Any, Any]]:
    match answer:
        case [observation, Mapping() | None as info]:
            return observation, info or {}
    raise ValueError("it must return two values, the observation and an info dict")


def env_failure(who: str, episode_step: int, error: BaseException) -> TrainingError:
    """Step 0 of an episode is its reset."""
    call = (
        f"step() of {who} failed at step {episode_step} of its episode"
        if episode_step
        else f"reset() of {who} failed"
    )
    message = " ".join([f"{call} with {headline(error).rstrip('.')}.", *old_gym_hints(error)])
    return TrainingError.of(FaultCode.ENV_ERROR, message, traced=True)


def old_gym_hints(error: BaseException) -> list[str]:
    """What to do, if the error comes of code that was written for the old Gym."""
    text = str(error)
    owners = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(_is_old("Env", each) for each in owners):
        if "no attribute 'bool8'" in text:
            return [_NO_CHECKER]
        # A wrapper and what it wraps disagree on how many values are returned.
        is_mismatched = "unpack" in text and _is_old("Wrapper", owners[-1])
        if is_mismatched or "Generator' object has no attribute" in text:
            return [_PIN_GYM]
    return [hint for sign, hint in _OLD_INTERFACE.items() if sign in text]


def _is_old(kind: str, owner: object) -> bool:
    """Whether it is a `gym.Env` or `gym.Wrapper`, without importing that package."""
    bases = type(owner).__mro__
    return any((each.__module__, each.__name__) == ("gym.core", kind) for each in bases)
