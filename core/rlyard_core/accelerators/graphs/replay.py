"""A copy of replay on the GPU, from which a captured update gathers its own batch."""

from typing import Any

import numpy as np
import torch

from rlyard_core.algorithms.sac.replay.buffer import Replay
from rlyard_core.algorithms.sac.replay.sampling import ReplayBatch, Sampler
from rlyard_core.policies.normalization import Standardizer, standardized_tensor
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec.job import JobSpec

_COLUMNS = ("observations", "actions", "successors")
_SLOTS_AT_ONCE = 16_384  # After a resume all must be copied, and the host has room for few more.


def device_sampler(replay: Replay, spec: JobSpec, spaces: Spaces, *rest: Any) -> Sampler:
    """Frames are stacked, and choices unpacked, on the host."""
    codec = spaces.observations
    is_plain = not codec.images and replay.packing.width == codec.number_count
    return (DeviceSampler if is_plain else Sampler)(replay, spec, spaces, *rest)


class DeviceSampler(Sampler):
    """The host still draws the slots, so every back end follows one random stream."""

    def __init__(self, replay: Replay, *arguments: Any) -> None:
        super().__init__(replay, *arguments)
        likes = [torch.tensor(replay.read(name, np.zeros(1, int))) for name in _COLUMNS]
        self._widths = [like.numel() for like in likes]
        self._action = likes[1]
        # Ones, so that the rehearsal finds masks that allow something.
        self._table = torch.ones((replay.capacity, sum(self._widths)), device=self._device)
        self._copied = 0

    def sample(
        self, rng: np.random.Generator, standardizer: Standardizer | None
    ) -> tuple[Any, int]:
        self._catch_up()
        first = self.draw(rng, self._size)
        last, rewards, discounts = self._follow(first)
        places = np.stack([first, last]) % len(self._table)
        return (places, rewards, discounts, standardizer), self._size

    def batch_of(self, sample: Any) -> ReplayBatch:
        places, rewards, discounts, standardizer = sample
        observations, actions, successors = self._table[places].split(self._widths, dim=-1)
        pair: list[Any] = [observations[0], successors[1]]
        if standardizer:
            pair = [standardized_tensor(each, *standardizer) for each in pair]
        taken: Any = actions[0].reshape(-1, *self._action.shape[1:]).to(self._action.dtype)
        return ReplayBatch(pair[0], taken, rewards, pair[1], discounts)

    def example(self, rng: np.random.Generator, standardizer: Standardizer | None) -> Any:
        places = rng.integers(len(self._table), size=(2, self._size))
        return places, *rng.random((2, self._size), np.float32), standardizer

    def _catch_up(self) -> None:
        replay = self._replay
        start, end = max(self._copied, replay.oldest * replay.rows), replay.written * replay.rows
        while start < end:
            at = start % len(self._table)
            slots = np.arange(start, min(end, start + min(len(self._table) - at, _SLOTS_AT_ONCE)))
            columns = [replay.read(name, slots).reshape(len(slots), -1) for name in _COLUMNS]
            self._table[at : at + len(slots)] = torch.from_numpy(
                np.hstack(columns, dtype=np.float32)
            )
            start += len(slots)
        self._copied = end
