"""The replay buffer."""

from collections.abc import Callable

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.backends.protocols import ReplayBatch
from rlyard_core.envs.batch import EnvBatch


class Replay:
    """A ring of steps, each with one transition for every environment.

    Observations and rewards are stored raw, and actions in the network's units.
    """

    def __init__(self, capacity: int, envs: int, observation_size: int, action_size: int) -> None:
        self._length = max(capacity // envs, 1)
        self._envs = envs
        self._written = 0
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

        first = last = rng.integers(self._filled * self._envs, size=size)
        rewards = scale_rewards(read("rewards", first))
        discounts = np.full(size, gamma, np.float32)
        for _ in range(n_step - 1):
            going = ~read("ended", last) & (last // self._envs != self._newest)
            last = (last + going * self._envs) % (self._length * self._envs)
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
        filled = {name: column[: self._filled] for name, column in self._columns.items()}
        return {"written": self._written, "columns": filled}

    def restore(self, saved: State) -> None:
        self._written = saved["written"]
        for name, column in self._columns.items():
            column[: self._filled] = saved["columns"][name]

    @property
    def _filled(self) -> int:
        return min(self._written, self._length)

    @property
    def _newest(self) -> int:
        return (self._written - 1) % self._length
