"""Scaling observations and rewards by their running statistics."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rlyard_core.arrays import Array, Place, State, in_place
from rlyard_core.maths.statistics import EPSILON, RunningMoments
from rlyard_core.spaces.observations import ObservationCodec, numbers_of
from rlyard_schemas.spec.job import EnvSpec

CLIP = np.float32(10.0)


class Standardizer(NamedTuple):
    """Statistics of observations, frozen at one moment."""

    mean: Array
    scale: Array

    def __call__(self, observations: Array) -> Array:
        if observations.dtype != np.uint8:
            return _clipped((observations - self.mean) * self.scale)
        rows = observations.copy()
        numbers = numbers_of(rows, len(self.mean))
        numbers[...] = self(numbers)
        return rows


class Normalizers:
    """What a job has learned about the size of its observations and rewards."""

    def __init__(self, spec: EnvSpec, codec: ObservationCodec, place: Place = in_place) -> None:
        is_wanted = spec.normalize_observations and codec.measured
        self.observations = RunningMoments(codec.measured, place) if is_wanted else None
        self.reward_sums = RunningMoments(1, place) if spec.normalize_rewards else None
        self._codec, self._clips_rewards = codec, spec.clip_rewards

    def standardizer(self) -> Standardizer | None:
        """It leaves flags, one-hot choices, masks and pixels as they are."""
        if self.observations is None:
            return None
        codec = self._codec
        mean, scale = (
            np.zeros(codec.number_count, np.float32),
            np.ones(codec.number_count, np.float32),
        )
        mean[: codec.measured] = self.observations.mean
        scale[: codec.measured] = 1 / np.sqrt(self.observations.variance + EPSILON)
        return Standardizer(mean, scale)

    def scale_rewards(self, rewards: Array) -> Array:
        if self._clips_rewards:
            rewards = np.sign(rewards)
        if self.reward_sums is None:
            return rewards
        return _clipped(rewards / self.reward_sums.deviation())

    def observe(
        self,
        observations: Array,
        rewards: Array,
        ended: Array,
        sums: Array,
        gamma: float,
        samples: Callable[[Array], Array],
    ) -> None:
        """Take in arrays of shape (steps, rows, ...).

        `sums` carries each row's discounted sum of rewards from call to call. `samples` turns such
        an array into the list of its entries that count.
        """
        if self.observations is not None:
            self.observations.update(samples(numbers_of(observations, self._codec.measured)))
        if self.reward_sums is not None:
            history = (np.sign(rewards) if self._clips_rewards else rewards).astype(np.float64)
            for row, carried in zip(history, gamma * ~ended, strict=True):
                row += sums
                np.multiply(row, carried, out=sums)
            self.reward_sums.update(samples(history[..., None]))

    def arrays(self) -> State:
        parts = {"observations": self.observations, "reward_sums": self.reward_sums}
        return {name: moments.arrays() for name, moments in parts.items() if moments is not None}


def standardized(observations: Array, standardizer: Standardizer | None) -> Array:
    return observations if standardizer is None else standardizer(observations)


def standardized_tensor(numbers: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    return ((numbers - mean) * scale).clamp(-float(CLIP), float(CLIP))


def _clipped(values: Array) -> Array:
    np.minimum(values, CLIP, out=values)  # Several times quicker than np.clip on small arrays.
    np.maximum(values, -CLIP, out=values)
    return values
