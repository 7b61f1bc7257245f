"""Telling images from other arrays, by their space alone.

`frame` is a space's shape, less the first axis that `frame_stack` adds.
"""

import numpy as np
from gymnasium.spaces import Box

Shape = tuple[int, ...]

_SMALLEST_SIDE = 3
_SMALL, _MEDIUM, _LARGE = 8, 16, 32  # Pixels along the shorter side.
_SMALLEST_OBLONG = 24  # Of floats with no channels, which may as well be a window of a series.
_MOST_ASPECT = 2


def is_byte_image(space: Box, frame: Shape) -> bool:
    if space.dtype not in (np.uint8, bool) or not _has_sides(frame):
        return False
    if len(frame) == 2:
        return min(frame) >= _SMALL and bool(space.high.max() == 255)
    return min(sides_of(frame)) >= _SMALLEST_SIDE


def is_float_image(space: Box, frame: Shape) -> bool:
    """Tables and windows of a series are floats too, so this asks for more than bytes need."""
    if space.low.dtype.kind != "f" or not _has_sides(frame):
        return False
    short, long = sorted(sides_of(frame))
    has_channels, is_compact = len(frame) > 2, long <= _MOST_ASPECT * short
    if has_channels and (short >= _LARGE or (frame[-1] == 1 and short >= _SMALL)):
        return True
    if not is_compact or _has_columns(space, frame):
        return False
    if (space.low == 0).all() and (space.high == 255).all():
        return short >= (_SMALLEST_SIDE if has_channels else _SMALL)
    if has_channels:
        return short >= _SMALL
    return short >= (_MEDIUM if short == long else _SMALLEST_OBLONG)


def may_be_image(frame: Shape) -> bool:
    """Whether an array that was not taken for an image has a shape that leaves doubt."""
    if not _has_sides(frame):
        return False
    short, long = sorted(sides_of(frame))
    return short >= (_SMALL if short == long else _MEDIUM)


def has_channels_last(frame: Shape) -> bool:
    """Two equal neighbours are the sides of a square. Otherwise channels are the shorter end."""
    if len(frame) == 2:
        return False
    first, middle, last = frame[-3:]
    return first == middle or (middle != last and last <= first)


def sides_of(frame: Shape) -> Shape:
    return frame[-3:-1] if has_channels_last(frame) else frame[-2:]


def _has_sides(frame: Shape) -> bool:
    return len(frame) in (2, 3, 4) and 0 not in frame


def _has_columns(space: Box, frame: Shape) -> bool:
    """Whether the bounds differ within a channel, as those of a table's columns do."""
    axes = (-3, -2) if has_channels_last(frame) else (-2, -1)
    return any((bound.min(axes) != bound.max(axes)).any() for bound in (space.low, space.high))
