"""Keeping each one-hot choice of an observation as one number."""

from itertools import accumulate, pairwise

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.spaces.parts import Choices


class Packing:
    """A packed row has the numbers at the `kept` columns, then the column of each choice's 1.

    It has no pixels of float images, which `Frames` keeps.
    """

    def __init__(self, codec: ObservationCodec) -> None:
        self._count = codec.number_count
        self._choices = [
            (start, end)
            for part in codec.parts
            if isinstance(part, Choices)
            for start, end in pairwise(accumulate(part.counts, initial=part.columns.start))
            if end - start > 1
        ]
        is_kept = np.arange(self._count) >= codec.float_pixels
        for start, end in self._choices:
            is_kept[start:end] = False
        self.kept = np.flatnonzero(is_kept)
        self.width = len(self.kept) + len(self._choices)

    def pack(self, numbers: Array) -> Array:
        """Rows that are packed already, as those of a checkpoint may be, stay as they are."""
        if numbers.shape[-1] == self.width:
            return numbers
        packed = np.empty((*numbers.shape[:-1], self.width), np.float32)
        packed[..., : len(self.kept)] = numbers[..., self.kept]
        for place, (start, end) in enumerate(self._choices, len(self.kept)):
            packed[..., place] = start + numbers[..., start:end].argmax(-1)
        return packed

    def unpack(self, packed: Array) -> Array:
        if self.width == self._count:
            return packed
        numbers = np.zeros((len(packed), self._count), np.float32)
        np.put_along_axis(numbers, packed[:, len(self.kept) :].astype(np.int64), 1, axis=1)
        numbers[:, self.kept] = packed[:, : len(self.kept)]
        return numbers
