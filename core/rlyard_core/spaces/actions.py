"""From a network's actions to members of an action space.

For a lone Discrete, the network's action is an int64 index from 0. For any other space it is a
float32 row: every Box dimension, then the index of every choice. `xp` is `numpy` or `torch`.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlyard_core.arrays import Array
from rlyard_core.errors import unsupported
from rlyard_core.spaces.parts import choices_of
from rlyard_core.spaces.tree import Leaf, Space, assemble, leaves

# Authors write the largest float, or the like, to mean "no bound".
_WIDEST_BOUND = 1e15
_LARGEST_WHOLE = 2.0**53  # Above this, a float64 skips whole numbers.
_FEW = 64


class _Output:
    columns: slice

    def __init__(self, leaf: Leaf) -> None:
        self.leaf, self.size = leaf, math.prod(leaf.space.shape)
        self._dtype = np.dtype(leaf.space.dtype).name

    def decode(self, actions: Any, xp: Any) -> Any:
        values = xp.asarray(
            self._values(actions[:, self.columns], xp), dtype=getattr(xp, self._dtype)
        )
        return values.reshape(actions.shape[0], *self.leaf.space.shape)

    def _values(self, actions: Any, xp: Any) -> Any:
        raise NotImplementedError


class _Chosen(_Output):
    def __init__(self, leaf: Leaf) -> None:
        super().__init__(leaf)
        self._starts, self.counts = choices_of(leaf.space)

    def _values(self, actions: Any, xp: Any) -> Any:
        return xp.asarray(actions, dtype=xp.int64) + xp.asarray(self._starts)


class _Scaled(_Output):
    """-1 and 1 are a bounded dimension's bounds. In any other, 0 is its allowed value nearest 0."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__(leaf)
        space = leaf.space
        self._is_whole = space.dtype.kind != "f"
        largest = _LARGEST_WHOLE if self._is_whole else float(np.finfo(space.dtype).max)
        low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
        if (low > largest).any() or (high < -largest).any():
            raise unsupported(
                f"The bounds of {leaf.name} are too large to compute with. Shift them."
            )
        bounded = (np.abs(low) < _WIDEST_BOUND) & (np.abs(high) < _WIDEST_BOUND)
        self.is_bounded = bool(bounded.all())
        self._low, self._high = np.maximum(low, -largest), np.minimum(high, largest)
        nearest = np.clip(0, self._low, self._high)
        low, high = np.where(bounded, low, 0), np.where(bounded, high, 0)
        self._centre = np.where(bounded, (high + low) / 2, nearest)
        self._radius = np.where(bounded, (high - low) / 2, 1)
        self.is_plain = not leaf.path and len(space.shape) == 1 and not self._is_whole
        self._ranges = np.stack([self._radius, self._centre, self._low, self._high], 1).tolist()
        self._numpy_dtype = space.dtype

    def _values(self, actions: Any, xp: Any) -> Any:
        scaled = actions * xp.asarray(self._radius) + xp.asarray(self._centre)
        if self._is_whole:
            scaled = xp.round(scaled)
        # NumPy's fmax turns a NaN into the bound, so not even a diverged network gets outside.
        above = (np.fmax if xp is np else xp.maximum)(scaled, xp.asarray(self._low))
        return xp.minimum(above, xp.asarray(self._high))

    def decode_plain(self, actions: Array) -> list[Array]:
        """The rows of `decode`, in Python's floats, which for a few are quicker than NumPy's."""
        rows = actions.tolist()
        for row in rows:
            for i, (radius, centre, low, high) in enumerate(self._ranges):
                value = row[i] * radius + centre
                row[i] = high if value > high else value if value >= low else low
        return [np.array(row, self._numpy_dtype) for row in rows]


class ActionCodec:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.outputs = [
            _Scaled(leaf) if isinstance(leaf.space, Box) else _Chosen(leaf)
            for leaf in leaves(space, "action")
        ]
        scaled = [each for each in self.outputs if isinstance(each, _Scaled)]
        chosen = [each for each in self.outputs if isinstance(each, _Chosen)]
        self.width = 0
        for each in (*scaled, *chosen):
            each.columns = slice(self.width, self.width + each.size)
            self.width += each.size
        if not self.width:
            raise unsupported(f"The action space, {space}, is empty, so there is nothing to learn.")
        self.continuous = sum(each.size for each in scaled)
        self.choices = tuple(int(count) for each in chosen for count in each.counts)
        self.is_bounded = all(each.is_bounded for each in scaled)
        self.is_index = not scaled and len(self.choices) == 1
        self._start = int(space.start) if isinstance(space, Discrete) else None
        self._plain = next((each for each in scaled if each.is_plain), None)

    def empty(self, *shape: int) -> Array:
        return (
            np.zeros(shape, np.int64)
            if self.is_index
            else np.zeros((*shape, self.width), np.float32)
        )

    def uniform(self, rng: np.random.Generator, rows: int, masks: Array | None = None) -> Array:
        """Random actions, among those that `masks` allows."""
        actions = rng.uniform(-1, 1, (rows, self.continuous)).astype(np.float32)
        if not self.choices:
            return actions
        scores = rng.random((rows, sum(self.choices))) + (0 if masks is None else masks)
        picks = np.stack([group.argmax(1) for group in self.by_choice(scores)], axis=1)
        return picks[:, 0] if self.is_index else np.hstack([actions, picks], dtype=np.float32)

    def by_choice(self, columns: Array) -> list[Array]:
        return np.split(columns, np.cumsum(self.choices[:-1], dtype=int), axis=-1)

    def decode_leaves(self, actions: Any, xp: Any = np) -> list[Any]:
        columns = actions[:, None] if self.is_index else actions
        return [each.decode(columns, xp) for each in self.outputs]

    def decode(self, actions: Array) -> Any:
        """A batch: the space's nesting, around arrays with one row for each action."""
        return assemble(self.space, iter(self.decode_leaves(actions)))

    def split(self, actions: Array) -> Any:
        """A sequence with one member of the space for each row."""
        if self._start is not None:
            indices: list[int] = actions.tolist()
            return [index + self._start for index in indices] if self._start else indices
        if self._plain and actions.size <= _FEW:
            return self._plain.decode_plain(actions)
        columns = [
            values.tolist()
            if isinstance(each.leaf.space, Discrete)
            else [values[row, ...] for row in range(len(actions))]
            for each, values in zip(self.outputs, self.decode_leaves(actions), strict=True)
        ]
        if not self.outputs[0].leaf.path:
            return columns[0]
        return [assemble(self.space, iter(row)) for row in zip(*columns, strict=True)]


class RawActions(ActionCodec):
    """For a controller: an array of objects, each of which the environment gets as it is."""

    def empty(self, *shape: int) -> Array:
        return np.full(shape, None, object)

    def uniform(self, rng: np.random.Generator, rows: int, masks: Array | None = None) -> Array:
        members = ActionCodec(self.space).split(super().uniform(rng, rows, masks))
        return np.fromiter(members, object, rows)

    def decode(self, actions: Array) -> Any:
        """Every copy of a batch is stepped, so a row that has no action borrows another's."""
        filler = next(each for each in actions if each is not None)
        members = [filler if each is None else each for each in actions]
        columns = (np.stack([*map(each.leaf.pick, members)]) for each in self.outputs)
        return assemble(self.space, columns)

    def split(self, actions: Array) -> Any:
        return actions.tolist()
