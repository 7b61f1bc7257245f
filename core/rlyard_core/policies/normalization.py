"""Scaling observations and rewards by their running statistics."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlyard_core.arrays import FINE_TUNING, Array, Place, State, in_place
from rlyard_core.maths.statistics import InheritedMoments, RunningMoments
from rlyard_core.spaces.observations import ObservationCodec, numbers_of
from rlyard_schemas.spec.job import EnvSpec

CLIP = np.float32(10.0)

_LEAST_VARIANCE = 1e-70  # The inverse of a smaller one's root would overflow float32.
_MOST_MEAN_RETURN = 10  # After scaling. Returns that barely vary would otherwise become huge.

# Inherited statistics are reviewed after an episode of each copy, and at least so many. Parts of
# episodes would mislead, as with an oven that starts cold. Endless ones are given so many steps.
_REVIEW_EPISODES, _REVIEW_STEPS = 4, 50_000


class _Statistics(NamedTuple):
    mean: Array
    scale: Array  # 1 / deviation, or 0 for a quantity that has never changed.


class Standardizer(_Statistics):
    """Statistics of observations, frozen at one moment. Like rows, `mean` is less the origin."""

    limit: Array | np.float32 = CLIP  # Of all standardised numbers, or of each.

    @classmethod
    def of(cls, mean: Array, scale: Array, codec: ObservationCodec) -> "Standardizer":
        """One lit pixel among n stands √n deviations out, so images get that much more room."""
        standardizer = cls(mean, scale)
        if codec.float_images:
            standardizer.limit = limit = np.full(codec.number_count, CLIP)
            for image in codec.float_images:
                limit[image.columns] *= math.sqrt(math.prod(image.sides))
        return standardizer

    @classmethod
    def from_description(cls, described: State, codec: ObservationCodec) -> "Standardizer":
        mean = (described["mean"] - codec.origins).astype(np.float32)
        return cls.of(mean, described["scale"], codec)

    def describe(self, codec: ObservationCodec) -> State:
        return {"mean": self.mean.astype(np.float64) + codec.origins, "scale": self.scale}

    def moments(self, codec: ObservationCodec, count: float) -> RunningMoments:
        """Running statistics of `count` samples, from which this would be made."""
        moments, scale = RunningMoments(codec.measured), self.scale[: codec.measured].astype(float)
        moments.mean[:], moments.count[:] = self.mean[: codec.measured], count
        np.power(scale, -2, out=moments.variance, where=scale > 0)
        return moments

    def __call__(self, observations: Array) -> Array:
        if observations.dtype != np.uint8:
            return _clipped((observations - self.mean) * self.scale, self.limit)
        rows = observations.copy()
        numbers = numbers_of(rows, len(self.mean))
        numbers[...] = self(numbers)
        return rows


class Normalizers:
    """What a job has learned about the size of its observations and rewards."""

    def __init__(
        self,
        spec: EnvSpec,
        codec: ObservationCodec,
        place: Place = in_place,
        are_inherited: bool = False,
    ) -> None:
        moments = InheritedMoments if are_inherited else RunningMoments
        is_wanted = spec.normalize_observations and codec.measured
        self.observations = moments(codec.measured, place) if is_wanted else None
        self.reward_sums = moments(1, place) if spec.normalize_rewards else None
        self._codec, self._clips_rewards = codec, spec.clip_rewards
        due = max(spec.num_envs, _REVIEW_EPISODES), _REVIEW_STEPS
        self._until_review = place(np.array(due, float)) if are_inherited else None
        self.have_just_changed = False  # Set by the review, and cleared by whoever acts on it.

    @property
    def await_review(self) -> bool:
        return self._until_review is not None and bool(self._until_review.min() > 0)

    def count_toward_review(self, episodes: float, steps: float) -> None:
        """Once enough have been played, replace the inherited statistics that no longer fit."""
        assert self._until_review is not None
        self._until_review -= episodes, steps
        for moments in (self.observations, self.reward_sums):
            if isinstance(moments, InheritedMoments) and not self.await_review:
                self.have_just_changed |= moments.review(keeps_count=moments is self.observations)

    def standardizer(self) -> Standardizer | None:
        """It leaves flags, one-hot choices, masks and images of bytes as they are.

        Each pixel of a float image loses its own mean, so a fixed background hides nothing. A
        channel's pixels share one deviation, so a shape looks the same wherever it is.
        """
        if self.observations is None:
            return None
        codec, variance = self._codec, self.observations.variance
        if codec.float_images:
            variance = variance.copy()
            for image in codec.float_images:
                variance[image.columns] = image.channel_means(variance[image.columns])
        mean, scale = np.zeros((2, codec.number_count), np.float32)
        mean[: codec.measured], scale[codec.measured :] = self.observations.mean, 1
        np.power(variance, -0.5, out=scale[: codec.measured], where=variance > _LEAST_VARIANCE)
        return Standardizer.of(mean, scale, codec)

    def reward_unit(self) -> float:
        """What rewards are divided by. It is 0 if they are not, or if all so far were 0."""
        if self.reward_sums is None:
            return 0.0
        mean = abs(float(self.reward_sums.mean[0]))
        return max(self.reward_sums.deviation(), mean / _MOST_MEAN_RETURN)

    def scale_rewards(self, rewards: Array) -> Array:
        if self._clips_rewards:
            rewards = np.sign(rewards)
        return _clipped(rewards / unit) if (unit := self.reward_unit()) else rewards

    def discounted_sums(self, rewards: Array, ended: Array, sums: Array, gamma: float) -> Array:
        """What `reward_sums` takes in, from arrays of shape (steps, rows).

        `sums` carries each row's sum from call to call.
        """
        history: Array = (np.sign(rewards) if self._clips_rewards else rewards).astype(np.float64)
        for row, carried in zip(history, gamma * ~ended, strict=True):
            row += sums
            np.multiply(row, carried, out=sums)
        return history[..., None]

    def arrays(self) -> State:
        parts = {"observations": self.observations, "reward_sums": self.reward_sums}
        arrays = {name: moments.arrays() for name, moments in parts.items() if moments is not None}
        if self._until_review is not None:
            arrays[FINE_TUNING] = {"until_review": self._until_review}
        return arrays


def standardized(observations: Array, standardizer: Standardizer | None) -> Array:
    return observations if standardizer is None else standardizer(observations)


def standardized_tensor(
    numbers: Tensor, mean: Tensor, scale: Tensor, limit: Array | np.float32 = CLIP
) -> Tensor:
    """`limit` may go on beyond the numbers, as a `Standardizer`'s does over a mask."""
    scores = (numbers - mean) * scale
    if isinstance(limit, np.ndarray):
        highest = torch.asarray(limit[: len(mean)])
        return scores.clamp(-highest, highest)
    return scores.clamp(-float(limit), float(limit))


def _clipped(values: Array, limit: Array | np.float32 = CLIP) -> Array:
    np.minimum(values, limit, out=values)  # Several times quicker than np.clip on small arrays.
    np.maximum(values, -limit, out=values)
    return values
