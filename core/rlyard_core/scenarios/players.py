"""What chooses the actions in a cell: a trained policy, or chance."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlyard_core.accelerators.choice import compile_kernels
from rlyard_core.arrays import Array
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.errors import FormatError, TrainingError, headline
from rlyard_core.files import POLICY
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime import seeding
from rlyard_core.runtime.seeding import Stream
from rlyard_core.scenarios.fit import fitted
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.evaluations.spec import POLICY_SIDE
from rlyard_schemas.spec.job import EnvSpec

_ATARI_FRAME_SKIP = 4


class Player(ABC):
    acts_in_batches = False  # It is quicker with many copies side by side.

    def env_settings(self, env: EnvSpec) -> dict[str, Any]:
        """Those of `POLICY_SIDE` that it is played with, unless the request sets them."""
        return {"frame_skip": _ATARI_FRAME_SKIP} if env.is_atari else {}

    def prepare(self, found: Spaces) -> Spaces:
        """Get ready for a scenario with these spaces, and return those that its batch must use."""
        return found

    def join(self, envs: EnvBatch, most_copies: int) -> None:
        """Take the batch to play in. With more episodes, it would have had `most_copies`."""
        self._envs, self._most_rows = envs, most_copies * (envs.spaces.agents or 1)

    @abstractmethod
    def begin(self, seeds: list[int]) -> None:
        """The first copies are about to begin an episode each."""

    @abstractmethod
    def act(self, rows: Array, observations: Array, starts: Array) -> Array:
        """The actions for these rows of the batch."""


class RandomPlayer(Player):
    """Takes any legal action."""

    def begin(self, seeds: list[int]) -> None:
        self._rngs = _row_generators(self._envs, seeds)

    def act(self, rows: Array, observations: Array, starts: Array) -> Array:
        pairs = zip(observations[:, None], rows, strict=True)
        draw = self._envs.spaces.random_actions
        return np.concatenate([draw(observation, self._rngs[row]) for observation, row in pairs])


class TrainedPlayer(Player):
    def __init__(self, path: Path, is_deterministic: bool, code: UserCode) -> None:
        self.acts_in_batches, self._code = is_deterministic, code
        self._samples = not is_deterministic
        try:
            self._content = POLICY.read(path)
        except FormatError as error:
            raise _unreadable(error) from error

    def env_settings(self, env: EnvSpec) -> dict[str, Any]:
        return {name: each for name, each in self._content["env"].items() if name in POLICY_SIDE}

    def load(self) -> Spaces:
        """Build its network, which imports the user's own if it has one. Returns its spaces."""
        return self._snapshot.spaces

    def prepare(self, found: Spaces) -> Spaces:
        return fitted(self.load(), found)

    @cached_property
    def _snapshot(self) -> Snapshot:
        compile_kernels()  # They round unlike torch, so whether they act must not be left to luck.
        try:
            return Snapshot(self._content, self._code)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise _unreadable(error) from error

    def begin(self, seeds: list[int]) -> None:
        shape = self._most_rows, self._snapshot.actor.reader.state_size
        self._memory = np.zeros(shape, np.float32)
        self._rngs = _row_generators(self._envs, seeds) if self._samples else []

    def act(self, rows: Array, observations: Array, starts: Array) -> Array:
        if self._samples:
            singly = zip(rows[:, None], observations[:, None], starts[:, None], strict=True)
            actions = np.concatenate(
                [self._choose(n, o, s, self._rngs[n[0]]) for n, o, s in singly]
            )
        elif len(rows) == self._most_rows or self._envs.spaces.observations.images:
            actions = self._choose(rows, observations, starts, None)
        else:
            actions = self._choose_padded(rows, observations, starts)
        if not np.isfinite(actions).all():
            message = "The policy's actions are NaN or infinite on this scenario's observations."
            raise TrainingError.of(FaultCode.UNFIT_POLICY, message)
        return actions

    def _choose_padded(self, rows: Array, observations: Array, starts: Array) -> Array:
        """Products round by their shape. With one shape, no episode depends on those beside it."""
        padded, flags = observations[:1].repeat(self._most_rows, 0), np.zeros(self._most_rows, bool)
        padded[rows], flags[rows] = observations, starts
        chosen: Array = self._choose(np.arange(self._most_rows), padded, flags, None)[rows]
        return chosen

    def _choose(
        self, rows: Array, observations: Array, starts: Array, rng: np.random.Generator | None
    ) -> Array:
        memory = self._memory[rows] if self._memory.size else None
        actions, memory = self._snapshot.act(observations, starts, memory, rng)
        if memory is not None:
            self._memory[rows] = memory
        return actions


def _row_generators(envs: EnvBatch, seeds: list[int]) -> list[np.random.Generator]:
    """Each agent of each episode has its own, so those that are played beside it do not matter."""
    agents = range(envs.spaces.agents or 1)
    return [seeding.generator(seed, Stream.SCENARIO_ACTIONS, n) for seed in seeds for n in agents]


def _unreadable(error: Exception) -> TrainingError:
    message = f"The policy's file is damaged, or does not fit this code: {headline(error)}"
    return TrainingError.of(FaultCode.UNFIT_POLICY, message, traced=True)
