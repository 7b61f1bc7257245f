"""The ring of steps."""

from functools import partial

import numpy as np

from rlyard_core.algorithms.sac.replay.frames import Frames
from rlyard_core.algorithms.sac.replay.packing import Packing
from rlyard_core.arrays import Array, State
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.errors import FormatError, TrainingError
from rlyard_core.files import Part
from rlyard_core.maths.returns import credit_late_rewards
from rlyard_core.runtime.peers import Peers
from rlyard_core.spaces import Spaces
from rlyard_schemas.checkpoints import replay_file
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.memory import memory_bytes

_TRANSITIONS_PER_PART = 4096
_MOST_BYTES_PER_PART = 32 * 2**20
_SHOWN = ("observations", "successors")


class Replay:
    """Each step has one transition for every row of the environments.

    Observations and rewards are stored raw, and actions in the network's units. Steps are
    numbered from the start of the run, and those from `oldest` up to `written` are held. A
    transition's slot is its step times `rows`, plus its row.
    """

    def __init__(self, spaces: Spaces, length: int, rows: int, peers: Peers) -> None:
        self._codec = codec = spaces.observations
        self.rows, self._length = rows, max(length, codec.stack)
        self.capacity = self._length * rows
        self.oldest = self.written = 0
        self.packing = Packing(codec)
        samples, size = _transition(spaces), transition_bytes(spaces)
        _check_fits(size * self._length * rows * peers.size)
        self._columns: dict[str, Array] = {
            name: np.zeros((self._length, rows, *sample.shape), sample.dtype)
            for name, sample in samples.items()
        }
        self._frames = Frames(codec, self._columns) if codec.images else None
        # Parts have the length that they had before choices were packed, so old ones still fit.
        itemsize = samples["observations"].itemsize
        size += len(_SHOWN) * itemsize * (codec.number_count - self.packing.width)
        self._part_length = max(min(_TRANSITIONS_PER_PART, _MOST_BYTES_PER_PART // size) // rows, 1)
        self._learner = peers.rank

    @property
    def first_whole(self) -> int:
        """The oldest step whose stack of frames is still held."""
        is_cropped = self._frames and self.oldest
        return (
            min(self.oldest + self._codec.stack - 1, self.written - 1)
            if is_cropped
            else self.oldest
        )

    @property
    def _tail(self) -> int:
        """The first step that is in no part yet."""
        return max(self.written - 1, 0) // self._part_length * self._part_length

    def begin_step(self, buffers: StepBuffers, actions: Array) -> None:
        at, columns = self.written % self._length, self._columns
        columns["observations"][at] = self.packing.pack(self._codec.numbers(buffers.observations))
        columns["starts"][at], columns["present"][at] = buffers.starts, buffers.present
        columns["actions"][at] = actions
        if self._frames:
            self._frames.begin_step(self.written, buffers)

    def discard_step(self, rows: list[int]) -> None:
        """Make the step that has begun a filler in these rows, and cut their episodes before it."""
        self._columns["present"][self.written % self._length, rows] = False
        self._columns["ended"][(self.written - 1) % self._length, rows] = True

    def has_recent_transition(self) -> bool:
        """Among the last two steps, since a batch's fillers may be every other one."""
        first = max(self.first_whole, self.written - 2) * self.rows
        return bool(self.read("present", np.arange(first, self.written * self.rows)).any())

    def end_step(self, buffers: StepBuffers) -> None:
        at, columns = self.written % self._length, self._columns
        columns["rewards"][at] = buffers.rewards
        columns["successors"][at] = self.packing.pack(self._codec.numbers(buffers.successors))
        columns["terminated"][at], columns["ended"][at] = buffers.terminated, buffers.ended
        self.written += 1
        self.oldest = max(self.oldest, self.written - self._length)
        if self._frames:
            self._frames.end_step(self.written - 1, self.oldest, buffers)

    def credit_late_rewards(self, gamma: float) -> None:
        """Only within the tail, since a checkpoint may already hold the parts before it."""
        rewards, present, starts = (self._columns[n] for n in ("rewards", "present", "starts"))
        steps = range(max(self._tail, self.oldest), self.written)
        credit_late_rewards(rewards, present, starts, steps, gamma)

    def cut_episodes(self) -> None:
        """Mark that the next step will not follow from the last one."""
        if self.written:
            self._columns["ended"][(self.written - 1) % self._length] = True

    def newest(self, name: str) -> Array:
        step: Array = self._columns[name][(self.written - 1) % self._length]
        return step

    def column(self, name: str) -> Array:
        """A view with a row for each of the `capacity` places that slots wrap around."""
        column = self._columns[name]
        return column.reshape(self.capacity, *column.shape[2:])

    def read(self, name: str, slots: Array) -> Array:
        return self.column(name).take(slots % self.capacity, axis=0)

    def observations(self, name: str, slots: Array) -> Array:
        """Whole rows of `observations` or `successors`."""
        numbers = self.packing.unpack(self.read(name, slots))
        if not self._frames:
            return numbers
        rows = self._codec.empty(len(slots))
        self._codec.numbers(rows)[:] = numbers
        self._frames.fill(rows, slots, is_successor=name == "successors")
        return rows

    def state(self) -> State:
        """Whole stretches of steps become parts, so a checkpoint writes only what is new.

        The newest step is never in one, since `cut_episodes` may still change it.
        """
        length, tail = self._part_length, self._tail
        starts = range(self.oldest // length * length, tail, length)
        return {
            "oldest": self.oldest,
            "written": self.written,
            "parts": [
                Part(replay_file(self._learner, at), partial(self._steps, at, at + length))
                for at in starts
            ],
            "tail": self._steps(tail, self.written),
        }

    def restore(self, saved: State) -> bool:
        """Returns False if a part was unreadable. Only the steps after it are then held."""
        self.written = self.oldest = saved["written"]
        self._prepend(saved["tail"], saved["oldest"])
        for part in reversed(saved["parts"]):
            try:
                self._prepend(part.content(), saved["oldest"])
            except (FileNotFoundError, FormatError):
                return False
        return True

    def _steps(self, start: int, end: int) -> State:
        steps = np.arange(max(start, self.oldest), end)
        held = {name: column[steps % self._length] for name, column in self._columns.items()}
        return held | (self._frames.finals(steps) if self._frames else {})

    def _prepend(self, steps: State, oldest: int) -> None:
        floor = max(oldest, self.written - self._length)
        count = min(len(steps["rewards"]), self.oldest - floor)
        at = np.arange(self.oldest - count, self.oldest) % self._length
        for name, column in self._columns.items():
            held = steps[name][len(steps[name]) - count :]
            column[at] = self.packing.pack(held) if name in _SHOWN else held
        self.oldest -= count
        if self._frames:
            self._frames.restore_finals(steps, self.oldest)


def _transition(spaces: Spaces) -> dict[str, Array]:
    """An empty one, by column."""
    numbers, flag = np.zeros(Packing(spaces.observations).width, np.float32), np.zeros((), bool)
    return {
        **dict.fromkeys(_SHOWN, numbers),
        **dict.fromkeys(("starts", "present", "terminated", "ended"), flag),
        "actions": spaces.actions.empty(),
        "rewards": np.zeros((), np.float32),
        **Frames.samples(spaces.observations),
    }


def transition_bytes(spaces: Spaces) -> int:
    return sum(column.nbytes for column in _transition(spaces).values())


def _check_fits(size: int) -> None:
    """Memory is taken only as the ring fills, so without this the job would die hours later."""
    if size > (available := memory_bytes()):
        raise TrainingError.of(
            FaultCode.OUT_OF_MEMORY,
            f"The replay buffer needs {size / 1e9:,.1f} GB, and the worker has "
            f"{available / 1e9:,.1f} GB. Lower algorithm.buffer_size.",
        )
