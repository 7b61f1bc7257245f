"""Stepping several environments straight into arrays.

Gymnasium's vector environments are not used: they reset on the step after an ending, which leaves
a filler transition, and they swap in native classes for some ids.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.envs.factory import make_env
from rlyard_core.envs.saving import Keeper, choose_keeper
from rlyard_core.envs.spaces import Spaces
from rlyard_core.errors import TrainingError, headline
from rlyard_core.window import Window
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.job import EnvSpec


class EnvBatch:
    """Environments that begin their next episode as soon as one ends.

    `step` overwrites these arrays, which have one row for each environment:

    observations: what the next action answers; after an ending, the new episode's first.
    successors: where the action led; after an ending, the old episode's last.
    rewards: the environment's own.
    ended: the episode is over, for any reason.
    terminated: it is over and nothing follows. An episode cut by a time limit alone is not.

    `reward_sums` is where reward normalisation keeps each episode's discounted sum.
    """

    def __init__(self, spec: EnvSpec, spaces: Spaces, window: Window) -> None:
        count = spec.num_envs
        self._envs = [make_env(spec) for _ in range(count)]
        self._actions = spaces.actions
        self._keeper = choose_keeper(self._envs, spaces)
        self._window = window
        self._returns = [0.0] * count
        self._lengths = [0] * count

        self._shape = spaces.observation_space.shape
        shape = (count, *self._shape)
        self._shaped_observations = np.zeros(shape, np.float32)
        self._shaped_successors = np.zeros(shape, np.float32)
        self.observations = self._shaped_observations.reshape(count, -1)
        self.successors = self._shaped_successors.reshape(count, -1)
        self.rewards = np.zeros(count, np.float32)
        self.ended = np.zeros(count, bool)
        self.terminated = np.zeros(count, bool)
        self.reward_sums = np.zeros(count)

    def __len__(self) -> int:
        return len(self._envs)

    def start(self, seeds: Sequence[int], saved: State | None = None) -> bool:
        """Return to the saved episodes, or else begin new ones.

        Returns whether this is where an unbroken run would be, as far as can be known.
        """
        if saved and saved["envs"] and self._restore(saved):
            return True
        for index, seed in enumerate(seeds):
            self._begin_episode(index, seed)
        return saved is None and type(self._keeper) is not Keeper

    def state(self) -> State:
        return {
            "envs": self._keeper.save(self._lengths),
            "observations": self.observations,
            "reward_sums": self.reward_sums,
            "returns": self._returns,
            "lengths": self._lengths,
        }

    def step(self, actions: Array) -> None:
        """Take one action, in the network's units, in each environment."""
        successors, rewards = self._shaped_successors, self.rewards
        returns, lengths = self._returns, self._lengths
        endings: list[tuple[int, Any]] = []
        index = 0
        try:
            for index, action in enumerate(self._actions.split(actions)):
                successors[index], reward, terminated, truncated, _ = self._envs[index].step(action)
                rewards[index] = reward = float(reward)
                returns[index] += reward
                lengths[index] += 1
                if terminated or truncated:
                    endings.append((index, terminated))
        except Exception as error:
            raise env_failure(f"environment {index}", "step", error) from error
        if not math.isfinite(sum(returns) + np.vdot(successors, successors)):
            self._find_non_finite()

        self._keeper.after_step(actions, lengths)
        self.observations[:] = self.successors
        self.ended.fill(False)
        self.terminated.fill(False)
        for index, terminated in endings:
            self.ended[index], self.terminated[index] = True, terminated
            self._window.add(
                {Metric.EPISODE_RETURN: returns[index], Metric.EPISODE_LENGTH: lengths[index]}
            )
            self._begin_episode(index)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _restore(self, saved: State) -> bool:
        if not self._keeper.restore(saved["envs"], saved["lengths"], saved["observations"]):
            return False
        self.observations[:], self.reward_sums[:] = saved["observations"], saved["reward_sums"]
        self._returns, self._lengths = saved["returns"], saved["lengths"]
        return True

    def _begin_episode(self, index: int, seed: int | None = None) -> None:
        self._keeper.before_reset(index, seed)
        try:
            observation, _ = self._envs[index].reset(seed=seed)
            self._shaped_observations[index] = checked(observation, self._shape)
        except Exception as error:
            raise env_failure(f"environment {index}", "reset", error) from error
        self._returns[index], self._lengths[index] = 0.0, 0

    def _find_non_finite(self) -> None:
        fields: dict[str, Array] = {"reward": self.rewards, "observation": self.successors}
        for field, values in fields.items():
            for index, value in enumerate(values):
                if not np.isfinite(value).all():
                    raise TrainingError.of(
                        FaultCode.ENV_ERROR,
                        f"The {field} of environment {index} holds NaN or infinity, at step "
                        f"{self._lengths[index]} of its episode.",
                    )


def checked(observation: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(observation, np.float32)
    if array.shape != shape:
        raise ValueError(f"the observation has shape {array.shape}, and its space has {shape}")
    if not np.isfinite(array).all():
        raise ValueError("the observation holds NaN or infinity")
    return array


def env_failure(who: str, method: str, error: Exception) -> TrainingError:
    message = f"{method}() of {who} failed with {headline(error)}"
    return TrainingError.of(FaultCode.ENV_ERROR, message, traced=True)
