"""Keeping each frame of pixels once, and stacking frames again when they are sampled."""

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.spaces.observations import ObservationCodec


class Frames:
    """A slot holds its observation's newest frame, and how many earlier ones its episode has.

    A successor's newest frame is in the next step's slot. If it is not, because the episode ended
    or there is no next step yet, it is kept apart as a final.
    """

    def __init__(self, codec: ObservationCodec, columns: dict[str, Array]) -> None:
        self._codec = codec
        self._frames, self._depths = columns["frames"], columns["depths"]
        self._terminated = columns["terminated"]
        self._length, self._rows = self._depths.shape
        self._finals: dict[int, Array] = {}

    @staticmethod
    def samples(codec: ObservationCodec) -> dict[str, Array]:
        if not codec.images:
            return {}
        return {"frames": _newest(codec, codec.empty(1))[0], "depths": np.zeros((), np.uint8)}

    def begin_step(self, step: int, buffers: StepBuffers) -> None:
        at, before = step % self._length, (step - 1) % self._length
        follows = ~buffers.starts & (step > 0)
        depths = np.minimum(self._depths[before] + 1, self._codec.stack - 1) * follows
        # Nothing is ever learned from what follows a termination, so its frame need not stay.
        for row in np.flatnonzero(follows | self._terminated[before]).tolist():
            self._finals.pop((step - 1) * self._rows + row, None)
        self._frames[at], self._depths[at] = _newest(self._codec, buffers.observations), depths

    def end_step(self, step: int, oldest: int, buffers: StepBuffers) -> None:
        for row, frame in enumerate(_newest(self._codec, buffers.successors)):
            self._finals[step * self._rows + row] = frame.copy()
            self._finals.pop((oldest - 1) * self._rows + row, None)

    def fill(self, rows: Array, slots: Array, is_successor: bool) -> None:
        """An episode's first frame stands in for those before it, as it did when it was seen."""
        frames = self._frames.reshape(-1, self._frames.shape[2])
        depths = self._depths.take(slots % len(frames))
        ages = np.arange(self._codec.stack - 1, -1, -1) - is_successor
        stacks = frames[
            (slots[:, None] - np.minimum(ages, depths[:, None]) * self._rows) % len(frames)
        ]
        if is_successor:
            for stack, slot in zip(stacks, slots.tolist(), strict=True):
                if slot in self._finals:
                    stack[-1] = self._finals[slot]
        for view in self._codec.stacks(rows):
            view[:], stacks = np.split(stacks, [view.shape[-1]], axis=-1)

    def finals(self, steps: Array) -> State:
        every = (steps[:, None] * self._rows + np.arange(self._rows)).ravel().tolist()
        slots = [slot for slot in every if slot in self._finals]
        frames = np.array([self._finals[slot] for slot in slots], np.uint8)
        return {"final_slots": np.array(slots, np.int64), "final_frames": frames}

    def restore_finals(self, steps: State, oldest: int) -> None:
        pairs = zip(steps["final_slots"].tolist(), steps["final_frames"], strict=True)
        self._finals |= {slot: frame for slot, frame in pairs if slot >= oldest * self._rows}


def _newest(codec: ObservationCodec, rows: Array) -> Array:
    """The bytes of each row's newest frame, of all its images."""
    return np.concatenate([stack[:, -1] for stack in codec.stacks(rows)], axis=-1)
