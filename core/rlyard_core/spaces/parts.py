"""How each leaf of an observation becomes numbers or pixels.

`xp` is `numpy` or `torch`, so that an exported policy runs the very code that training did.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rlyard_core.arrays import Array, detached
from rlyard_core.errors import unsupported
from rlyard_core.spaces.images import has_channels_last, is_byte_image, is_float_image, sides_of
from rlyard_core.spaces.tree import MASK_KEY, Leaf

_MOST_CHOICES = 100_000
_WIDEST_BOUNDS = 1e9  # Wider ones, such as float32's own limits, only stand for infinity.


class Part:
    """A leaf that takes `width` columns, from `columns.start`."""

    columns: slice

    def __init__(self, leaf: Leaf) -> None:
        self.leaf = leaf
        self.shape: tuple[int, ...] = tuple(leaf.space.shape)
        self.size = self.width = math.prod(self.shape)

    def read(self, observation: Any) -> Array:
        """This leaf's value, or values, as an array of any shape."""
        value = self.leaf.pick(observation)
        try:
            array = np.asarray(detached(value))
            if array.dtype.kind in "biuf":
                return array
            if array.dtype.kind == "O" and not any(each is None for each in array.flat):
                return array.astype(np.float64)
        except (TypeError, ValueError):
            pass
        raise ValueError(f"{self.leaf.name} is not an array of numbers: {value!r:.100}")

    def read_one(self, observation: Any) -> Array:
        array = self.read(observation)
        if array.shape != self.shape and not array.size == self.size == 1:
            raise ValueError(
                f"{self.leaf.name} has shape {array.shape}, and its space has {self.shape}"
            )
        return array.reshape(1, *self.shape)

    def check(self, values: Array) -> None:
        """Refuse what `encode` would silently misread."""

    def encode(self, values: Any, xp: Any) -> Any:
        return xp.asarray(values.reshape(values.shape[0], self.size), dtype=xp.float32)

    def writer(self, target: Array) -> Callable[[Any], None]:
        """A function that writes this leaf of one observation into `target`, its own columns.

        Subclasses add a quick way for values that are exactly as their space says.
        """

        def write(observation: Any) -> None:
            self.check(values := self.read_one(observation))
            target[...] = self.encode(values, np)

        return write


class Measures(Part):
    """Quantities, which may be standardised.

    float32 cannot tell 1,700,000,000 from 1,700,000,030. So `origin`, one typical value, is
    subtracted in float64 first, and only the difference is rounded.
    """

    origin: Array | None = None

    def encode(self, values: Any, xp: Any) -> Any:
        if self.origin is not None:
            wide = xp.float32 if values.dtype == xp.float32 else xp.float64
            values = xp.asarray(values, dtype=wide) - xp.asarray(self.origin, dtype=wide)
        return super().encode(values, xp)

    def writer(self, target: Array) -> Callable[[Any], None]:
        write, shape, origin = super().writer(target), self.shape, self.origin
        shaped, pick = target.reshape(shape), self.leaf.pick if self.leaf.path else None

        def write_quickly(observation: Any) -> None:
            value = pick(observation) if pick else observation
            if (
                type(value) is not np.ndarray
                or value.shape != shape
                or value.dtype.kind not in "fiu"
            ):
                write(observation)
            elif origin is None:
                shaped[...] = value
            else:
                np.subtract(value, origin, shaped)

        return write_quickly


class Flags(Part):
    """Zeros and ones."""


class Choices(Part):
    """Each becomes a one-hot vector."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__(leaf)
        self.low, counts = choices_of(leaf.space)
        self.high = self.low + counts - 1
        self.width = int(counts.sum())
        if self.width > _MOST_CHOICES:
            raise unsupported(
                f"{leaf.name} has {self.width:,} possible values, and the limit is "
                f"{_MOST_CHOICES:,}. Split it into a MultiDiscrete, or make it a Box."
            )
        self.counts = counts
        self._owners = np.repeat(np.arange(self.size), counts)
        self._values = np.arange(self.width) + (self.low - np.cumsum(counts) + counts)[self._owners]

    def check(self, values: Array) -> None:
        flat = values.reshape(-1, self.size)
        if (wrong := (flat < self.low) | (flat > self.high) | (flat != flat // 1)).any():
            raise ValueError(
                f"{self.leaf.name} holds {flat[wrong][0]}, which is not in {self.leaf.space}"
            )

    def encode(self, values: Any, xp: Any) -> Any:
        flat = xp.asarray(values.reshape(values.shape[0], self.size), dtype=xp.int64)
        is_chosen = flat[:, xp.asarray(self._owners)] == xp.asarray(self._values)
        return xp.asarray(is_chosen, dtype=xp.float32)

    def writer(self, target: Array) -> Callable[[Any], None]:
        write, low, flags = super().writer(target), int(self.low[0]), target[0]

        def write_quickly(observation: Any) -> None:
            value = self.leaf.pick(observation)
            if isinstance(value, int | np.int64) and 0 <= value - low < self.width:
                flags.fill(0)
                flags[value - low] = 1
            else:
                write(observation)

        return write_quickly if self.size == 1 else write


class Image(Part):
    """A leaf that a CNN reads. Its pixels stay in the order in which they came."""

    def __init__(self, leaf: Leaf, stack: int) -> None:
        super().__init__(leaf)
        frame = self.shape[stack > 1 :]
        self.channels_last, self.sides = has_channels_last(frame), sides_of(frame)
        self.channels = self.size // math.prod(self.sides)  # Of all frames together.


class FloatImage(Image, Measures):
    """Pixels that are quantities: they lie among a row's numbers, as float32.

    A job gives quantities an `origin` just when it standardises them. Without one, the CNN instead
    takes the declared bounds, from `darkest` over `span`, to 0 and 1.
    """

    def __init__(self, leaf: Leaf, stack: int) -> None:
        super().__init__(leaf, stack)
        low, high = float(leaf.space.low.min()), float(leaf.space.high.max())
        is_bounded = 0 < high - low < _WIDEST_BOUNDS
        self.darkest, self.span = (low, high - low) if is_bounded else (0.0, 1.0)
        channel_axis = len(self.shape) - (1 if self.channels_last else 3)
        has_channels = len(self.shape[stack > 1 :]) > 2
        self._pixel_axes = tuple(
            axis for axis in range(len(self.shape)) if not (has_channels and axis == channel_axis)
        )

    def channel_means(self, values: Array) -> Array:
        """Replace each pixel's value, in a flat array, by the mean of its channel in all frames."""
        means = values.reshape(self.shape).mean(self._pixel_axes, keepdims=True)
        return np.broadcast_to(means, self.shape).ravel()


class ByteImage(Image):
    """Pixels that are kept as bytes. `width` is that of one frame of the stack."""

    def __init__(self, leaf: Leaf, stack: int) -> None:
        super().__init__(leaf, stack)
        self._stack, self.width = stack, self.size // stack
        self.brightest = max(float(leaf.space.high.max()), 1.0)

    def check(self, values: Array) -> None:
        if values.dtype in (np.uint8, bool):
            return
        low, high = values.min(), values.max()
        if not 0 <= low <= high <= 255 or (high <= 1 and (values % 1).any()):
            raise ValueError(
                f"{self.leaf.name} runs from {low:g} to {high:g}, and its space holds whole "
                "numbers from 0 to 255"
            )

    def encode(self, values: Any, xp: Any) -> Any:
        frames = values.reshape(values.shape[0], self._stack, self.width)
        return xp.asarray(frames, dtype=xp.uint8)

    def writer(self, target: Array) -> Callable[[Any], None]:
        write, shape = super().writer(target), self.shape

        def write_quickly(observation: Any) -> None:
            value = self.leaf.pick(observation)
            if type(value) is np.ndarray and value.shape == shape and value.dtype == np.uint8:
                target[...] = value.reshape(target.shape)
            else:
                write(observation)

        return write_quickly


def part_for(leaf: Leaf, stack: int, float_images: bool) -> Part:
    space = leaf.space
    if isinstance(space, Discrete | MultiDiscrete):
        return Choices(leaf)
    if isinstance(space, Box) and leaf.path != (MASK_KEY,):
        frame = space.shape[stack > 1 :]
        if is_byte_image(space, frame):
            return ByteImage(leaf, stack)
        if float_images and is_float_image(space, frame):
            return FloatImage(leaf, stack)
    return Measures(leaf) if isinstance(space, Box) and space.dtype != bool else Flags(leaf)


def choices_of(space: Any) -> tuple[Array, Array]:
    """The first value of each choice in a discrete space, and how many it has."""
    if isinstance(space, Discrete | MultiDiscrete):
        counts = space.n if isinstance(space, Discrete) else space.nvec
        return np.ravel(space.start).astype(np.int64), np.ravel(counts).astype(np.int64)
    size = math.prod(space.shape)
    return np.zeros(size, np.int64), np.full(size, 2)
