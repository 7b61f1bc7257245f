"""The replay buffer."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.backends.protocols import ReplayBatch
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.errors import FormatError, TrainingError
from rlyard_core.files import Part
from rlyard_core.machine import memory_bytes
from rlyard_schemas.checkpoints import REPLAY_PREFIX
from rlyard_schemas.errors import FaultCode

_TRANSITIONS_PER_PART = 4096


class Replay:
    """A ring of steps, each with one transition for every environment.

    Observations and rewards are stored raw, and actions in the network's units. Steps are
    numbered from the start of the run, and those from `_oldest` up to `_written` are held.
    """

    def __init__(self, capacity: int, envs: int, observation_size: int, action_size: int) -> None:
        _check_fits(capacity * (4 * (2 * observation_size + action_size + 1) + 2))
        self._length = max(capacity // envs, 1)
        self._envs = envs
        self._part_length = max(_TRANSITIONS_PER_PART // envs, 1)
        self._oldest = self._written = 0
        shape = (self._length, envs)
        self._columns: dict[str, Array] = {
            "observations": np.zeros((*shape, observation_size), np.float32),
            "actions": np.zeros((*shape, action_size), np.float32),
            "rewards": np.zeros(shape, np.float32),
            "successors": np.zeros((*shape, observation_size), np.float32),
            "terminated": np.zeros(shape, bool),
            "ended": np.zeros(shape, bool),
        }

    def add(self, observations: Array, actions: Array, outcome: EnvBatch) -> None:
        row, columns = self._written % self._length, self._columns
        columns["observations"][row] = observations
        columns["actions"][row] = actions
        columns["rewards"][row] = outcome.rewards
        columns["successors"][row] = outcome.successors
        columns["terminated"][row] = outcome.terminated
        columns["ended"][row] = outcome.ended
        self._written += 1
        self._oldest = max(self._oldest, self._written - self._length)

    def cut_episodes(self) -> None:
        """Mark that the next step will not follow from the last one."""
        if self._written:
            self._columns["ended"][self._newest] = True

    def sample(
        self,
        rng: np.random.Generator,
        size: int,
        n_step: int,
        gamma: float,
        scale_rewards: Callable[[Array], Array],
    ) -> ReplayBatch:
        """Draw uniformly. An n-step sum stops early at an episode's end and at the newest step."""

        def read(name: str, slots: Array) -> Array:
            column = self._columns[name]
            return column.reshape(-1, *column.shape[2:]).take(slots, axis=0)

        slots = self._length * self._envs
        drawn = rng.integers(self._oldest * self._envs, self._written * self._envs, size=size)
        first = last = drawn % slots
        rewards = scale_rewards(read("rewards", first))
        discounts = np.full(size, gamma, np.float32)
        for _ in range(n_step - 1):
            going = ~read("ended", last) & (last // self._envs != self._newest)
            last = (last + going * self._envs) % slots
            rewards += going * discounts * scale_rewards(read("rewards", last))
            discounts[going] *= gamma
        discounts *= ~read("terminated", last)
        return ReplayBatch(
            read("observations", first),
            read("actions", first),
            rewards,
            read("successors", last),
            discounts,
        )

    def state(self) -> State:
        """Whole stretches of steps become parts, so a checkpoint writes only what is new.

        The newest step is never in one, since `cut_episodes` may still change it.
        """
        length = self._part_length
        tail = max(self._written - 1, 0) // length * length
        starts = range(self._oldest // length * length, tail, length)
        return {
            "oldest": self._oldest,
            "written": self._written,
            "parts": [
                Part(f"{REPLAY_PREFIX}{at}.safetensors", partial(self._steps, at, at + length))
                for at in starts
            ],
            "tail": self._steps(tail, self._written),
        }

    def restore(self, saved: State) -> bool:
        """Returns False if a part was unreadable. Only the steps after it are then held."""
        self._written = self._oldest = saved["written"]
        self._prepend(saved["tail"], saved["oldest"])
        for part in reversed(saved["parts"]):
            try:
                self._prepend(part.content(), saved["oldest"])
            except (FileNotFoundError, FormatError):
                return False
        return True

    def _steps(self, start: int, end: int) -> State:
        rows = np.arange(max(start, self._oldest), end) % self._length
        return {name: column[rows] for name, column in self._columns.items()}

    def _prepend(self, steps: State, oldest: int) -> None:
        floor = max(oldest, self._written - self._length)
        count = min(len(steps["rewards"]), self._oldest - floor)
        rows = np.arange(self._oldest - count, self._oldest) % self._length
        for name, column in self._columns.items():
            column[rows] = steps[name][len(steps[name]) - count :]
        self._oldest -= count

    @property
    def _newest(self) -> int:
        return (self._written - 1) % self._length


def _check_fits(size: int) -> None:
    """Memory is taken only as the ring fills, so without this the job would die hours later."""
    if size > (available := memory_bytes()):
        raise TrainingError.of(
            FaultCode.OUT_OF_MEMORY,
            f"The replay buffer needs {size / 1e9:,.1f} GB, and the worker has "
            f"{available / 1e9:,.1f} GB. Lower algorithm.buffer_size.",
        )
