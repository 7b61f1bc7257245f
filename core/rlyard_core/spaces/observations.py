"""Any observation as one row, which rollouts and replay copy without looking inside.

A row holds float32 numbers: quantities, of which float images come first, then flags and one-hot
choices, then the action mask. If there are images of bytes, the row is bytes instead: those of its
numbers, then the pixels of each frame.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium.spaces import Dict

from rlyard_core.arrays import Array
from rlyard_core.errors import unsupported
from rlyard_core.spaces.parts import ByteImage, FloatImage, Image, Measures, Part, part_for
from rlyard_core.spaces.tree import MASK_KEY, Space, leaves


def numbers_of(rows: Array, count: int) -> Array:
    """A view of the first `count` numbers of each row."""
    return rows[..., : 4 * count].view(np.float32) if rows.dtype == np.uint8 else rows[..., :count]


class ObservationCodec:
    """`origin` has a value for each quantity, and rows hold the differences from it."""

    def __init__(
        self,
        space: Space,
        stack: int = 1,
        mask_size: int = 0,
        origin: Array | None = None,
        float_images: bool = False,
    ) -> None:
        self.space, self.stack, self.mask_size, self.origin = space, stack, mask_size, origin
        self.parts = [part_for(leaf, stack, float_images) for leaf in leaves(space, "observation")]
        self.images = [part for part in self.parts if isinstance(part, Image)]
        self.byte_images = [part for part in self.images if isinstance(part, ByteImage)]
        self.float_images = [part for part in self.images if isinstance(part, FloatImage)]
        plain = [p for p in self.parts if isinstance(p, Measures) and not isinstance(p, Image)]
        measures = [*self.float_images, *plain]
        others = [part for part in self.parts if not isinstance(part, Image | Measures)]
        self._numeric: list[Part] = [*measures, *others]

        self.float_pixels = sum(part.width for part in self.float_images)
        self.measured = sum(part.width for part in measures)
        self.vector_size = _lay_out(self._numeric)
        self.frame_size = _lay_out(self.byte_images)
        if not self.vector_size + self.frame_size:
            raise unsupported(
                f"The observation space, {space}, is empty. Show at least a constant."
            )
        self.number_count = self.vector_size + mask_size
        self._pixels = slice(4 * self.number_count, 4 * self.number_count + stack * self.frame_size)
        self.mask_part = next((p for p in self._numeric if p.leaf.path == (MASK_KEY,)), None)
        self.origins = np.zeros(self.number_count)  # Of every number.
        if origin is not None and len(origin) == self.measured:  # Loading weights names a misfit.
            self.origins[: self.measured] = origin
            for part in measures:
                part.origin = origin[part.columns].reshape(part.shape)

    def empty(self, *shape: int) -> Array:
        if self.byte_images:
            return np.zeros((*shape, (self._pixels.stop + 3) // 4 * 4), np.uint8)
        return np.zeros((*shape, self.number_count), np.float32)

    def random(self, rng: np.random.Generator, count: int) -> Array:
        """Rows to rehearse with."""
        rows = self.empty(count)
        self.numbers(rows)[:] = rng.random((count, self.number_count))
        if self.byte_images:
            self.frames(rows)[:] = rng.integers(256, size=self.frames(rows).shape, dtype=np.uint8)
        return rows

    def numbers(self, rows: Array) -> Array:
        return numbers_of(rows, self.number_count)

    def masks(self, rows: Array) -> Array:
        return self.numbers(rows)[..., self.vector_size :]

    def frames(self, rows: Any) -> Any:
        """A view of the images of bytes, of shape (..., stack, frame_size), oldest first."""
        return rows[..., self._pixels].reshape(*rows.shape[:-1], self.stack, self.frame_size)

    def stacks(self, rows: Array) -> list[Array]:
        """Views of the bytes of all images, each of shape (rows, stack, bytes of a frame)."""
        floats = (self._view(rows, image) for image in self.float_images)
        stacks = [each.reshape(len(rows), self.stack, -1).view(np.uint8) for each in floats]
        return [*stacks, self.frames(rows)] if self.byte_images else stacks

    def writer(self, row: Array) -> Callable[[Any], None]:
        """A function that writes one observation, but for its mask, into `row`."""
        writers = [part.writer(self._view(row[None], part)) for part in self.parts]

        def write(observation: Any) -> None:
            for writer in writers:
                writer(observation)

        return write if len(writers) > 1 else writers[0]

    def read(self, observation: Any) -> tuple[list[Array], bool]:
        """Each part's values in one observation or a batch, and whether it was just one."""
        is_list = isinstance(observation, Sequence) and isinstance(self.space, Dict)
        if is_list and observation and all(isinstance(each, Mapping) for each in observation):
            return [np.concatenate([*map(p.read_one, observation)]) for p in self.parts], False
        values = [part.read(observation) for part in self.parts]
        first = values[0]
        if any(
            v.shape == p.shape or (not v.ndim and p.size == 1)
            for p, v in zip(self.parts, values, strict=True)
        ):
            return [part.read_one(observation) for part in self.parts], True
        for part, value in zip(self.parts, values, strict=True):
            if value.shape != (*first.shape[:1], *part.shape) or not first.ndim:
                raise ValueError(
                    f"expected {part.leaf.name} of shape {part.shape} or a batch of them, "
                    f"not {value.shape}"
                )
        return values, False

    def rows(self, values: list[Array]) -> Array:
        rows = self.empty(len(values[0]))
        for part, value in zip(self.parts, values, strict=True):
            part.check(value)
            self._view(rows, part)[...] = part.encode(value, np)
        self.check_finite(rows)
        return rows

    def encode(self, values: Sequence[Any], xp: Any) -> tuple[Any, Any]:
        """The vector and the frames that `rows` would hold. Each is None if it has no parts."""
        encoded = {p: p.encode(value, xp) for p, value in zip(self.parts, values, strict=True)}
        vector, frames = [encoded[p] for p in self._numeric], [encoded[p] for p in self.byte_images]
        return (xp.concat(vector, -1) if vector else None), (
            xp.concat(frames, -1) if frames else None
        )

    def check_finite(self, rows: Array) -> None:
        if not (finite := np.isfinite(self.numbers(rows))).all():
            part = next(p for p in self._numeric if not finite[..., p.columns].all())
            raise ValueError(f"{part.leaf.name} holds NaN or infinity")

    def _view(self, rows: Array, part: Part) -> Array:
        region = self.frames(rows) if isinstance(part, ByteImage) else self.numbers(rows)
        return region[..., part.columns]


def _lay_out(parts: Sequence[Part]) -> int:
    edges = [0, *accumulate(part.width for part in parts)]
    for part, start in zip(parts, edges, strict=False):
        part.columns = slice(start, start + part.width)
    return edges[-1]
