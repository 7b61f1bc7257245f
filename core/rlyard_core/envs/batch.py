"""Stepping several environments, each of which begins its next episode as soon as one ends.

Gymnasium's vector environments are not used: they reset on the step after an ending, which leaves
a filler transition, and they swap in native classes for some ids.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.envs.board import Board
from rlyard_core.envs.factory import close_all, make_env
from rlyard_core.envs.saving import Keeper, choose_keeper
from rlyard_core.envs.tables import lay_tables
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_core.window import Window
from rlyard_schemas.spec.job import EnvSpec


class Envs(Protocol):
    board: Board

    def start(self, seeds: Sequence[int], saved: State | None = None) -> bool:
        """Return to the saved episodes, or else begin new ones.

        Returns whether this is where an unbroken run would be, as far as can be known.
        """

    def step(self, actions: Array) -> None:
        """Take one action, in the network's units, for each row."""

    def state(self) -> State: ...

    def close(self) -> None: ...


class EnvBatch:
    """Environments in this process, numbered from `first`: as many as fill the board."""

    def __init__(
        self,
        spec: EnvSpec,
        spaces: Spaces,
        code: UserCode,
        window: Window,
        board: Board,
        first: int = 0,
    ) -> None:
        self.board, self._actions, self._window = board, spaces.actions, window
        envs = [make_env(spec, code) for _ in range(len(board.rewards) // (spaces.agents or 1))]
        self._tables = lay_tables(envs, spec, spaces, board, first=first)
        for table in self._tables:
            table.cut_at = spec.max_training_episode_steps or math.inf
        self._keeper = choose_keeper(self._tables, spaces)
        self._numbers = spaces.observations.numbers(board.successors)

    def start(self, seeds: Sequence[int], saved: State | None = None) -> bool:
        if saved and saved.get("envs") and self._restore(saved):
            return True
        for index, seed in enumerate(seeds):
            self._begin_episode(index, seed)
        return saved is None and type(self._keeper) is not Keeper

    def step(self, actions: Array) -> None:
        board, chosen = self.board, self._actions.split(actions)
        board.clear_flags()
        over = [index for index, table in enumerate(self._tables) if table.step(chosen)]
        if not math.isfinite(np.vdot(self._numbers, self._numbers)):
            for table in self._tables:
                table.check_finite()

        self._keeper.after_step(actions)
        board.observations[:] = board.successors
        for index in over:
            self._window.add(self._tables[index].report())
            self._begin_episode(index)

    def state(self) -> State:
        return {
            "envs": self._keeper.save(),
            "tables": [table.state() for table in self._tables],
            "board": self.board._asdict(),
        }

    def close(self) -> None:
        close_all(table.env for table in self._tables)

    def _restore(self, saved: State) -> bool:
        if saved["board"]["observations"].shape != self.board.observations.shape:
            return False
        for table, state in zip(self._tables, saved["tables"], strict=True):
            table.restore(state)
        if not self._keeper.restore(saved["envs"], saved["board"]["observations"]):
            return False
        for name, array in self.board._asdict().items():
            array[:] = saved["board"][name]
        return True

    def _begin_episode(self, index: int, seed: int | None = None) -> None:
        self._keeper.before_reset(index, seed)
        self._tables[index].reset(seed)
