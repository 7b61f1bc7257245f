"""Environments shared out among processes: to be stepped side by side, kept apart, or rebuilt."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.envs.batch import EnvBatch, EnvFacts, Episode, Purpose
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.flags import LOST
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.process import EnvProcess, close_processes
from rlyard_core.envs.restarts import Restarts
from rlyard_core.errors import TrainingError, reworded
from rlyard_core.runtime.seeding import Stream, env_seeds
from rlyard_core.spaces import Spaces
from rlyard_schemas.errors import FaultCode

_RESTARTABLE = (FaultCode.ENV_ERROR, FaultCode.CRASHED, FaultCode.KILLED)
_MOST_IN_A_ROW = 10
_FIRST_WAIT_SECONDS = 0.02  # It doubles, since a dead copy's licence may take a while to be freed.


@dataclass
class _Share:
    """A process, and its part of the batch."""

    process: EnvProcess
    copies: range
    rows: slice
    views: list[memoryview]  # The bytes of its rows, in each of the buffers.
    playing: set[int] = field(default_factory=set)
    seeds: list[Any] = field(default_factory=list)  # The latest that its copies were given.
    episodes: int = 0  # Those that have ended since.


class ProcessBatch(EnvBatch):
    """A fault costs the episodes of one process, which is then made anew."""

    def __init__(
        self, plan: BatchPlan, spaces: Spaces | None, count: int, restarts: Restarts
    ) -> None:
        self.purpose, self._restarts = plan.purpose, restarts
        self.attributes = dict(plan.attributes)
        self._processes: list[EnvProcess] = []
        self._is_open = True
        self._unreported: dict[int, Episode] = {}  # Those that were lost as they began.
        try:
            for part in np.array_split(plan.copies, count):
                theirs = replace(plan, copies=range(part[0], part[-1] + 1))
                self._processes.append(EnvProcess(theirs, spaces))
            self.spaces = spaces or self._find_spaces(self._processes[0])
        except BaseException:
            self.close()
            raise
        size, agents = self.spaces.batch or len(plan.copies), self.spaces.agents or 1
        self.buffers = StepBuffers.of(self.spaces, size)
        self._shares = []
        for process, part in zip(self._processes, np.array_split(range(size), count), strict=True):
            first, end = int(part[0]), int(part[-1]) + 1
            rows = slice(first * agents, end * agents)
            views = [array[rows].data.cast("B") for array in self.buffers]
            self._shares.append(_Share(process, range(first, end), rows, views))

    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        self._restore_attributes(saved)
        self._unreported = {}
        states = (saved or {}).get("processes", [])
        fits = len(states) == len(self._shares) and all(states)
        for index, share in enumerate(self._shares):
            given = list(seeds[share.copies.start : share.copies.stop])
            state = states[index] if fits else None
            if given and given[0] is not None:
                share.seeds, share.episodes = (state or {}).get("since", (given, 0))
            share.playing = set(share.copies[: len(given)])
            share.process.send("start", given, state)
        is_exact = fits or saved is None
        for share in self._shares:
            try:
                is_exact &= self._take(share, share.process.receive())
            except TrainingError as error:
                if self.purpose is Purpose.EVALUATION:  # No other seed may stand in.
                    self._unreported, share.playing = self._unreported | _lost(share), set()
                self._restart(share, error, None)
                is_exact = False
        return is_exact

    def step(self, actions: Array) -> dict[int, Episode]:
        is_endless = self.purpose.is_learned_from
        shares = [share for share in self._shares if share.playing or is_endless]
        for share in shares:
            share.process.send("step", actions[share.rows])
        episodes, self._unreported = self._unreported, {}
        for share in shares:
            try:
                ended = self._take(share, share.process.receive())
            except TrainingError as error:
                episodes |= self._lose(share, error, actions[share.rows])
                continue
            for index, episode in ended.items():
                episodes[share.copies[index]] = episode
                share.episodes += 1
                if not is_endless:
                    share.playing.discard(share.copies[index])
        return episodes

    def unfinished(self) -> dict[int, Episode]:
        episodes: dict[int, Episode] = {}
        for share, found in zip(self._shares, self._ask("unfinished"), strict=True):
            episodes |= _lost(share) if found is None else {}
            episodes |= {share.copies[index]: each for index, each in (found or {}).items()}
        return episodes

    def raw_observations(self) -> dict[int, Any]:
        pairs = zip(self._shares, self._ask("raw_observations"), strict=True)
        return {p.rows.start + row: each for p, part in pairs for row, each in (part or {}).items()}

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            close_processes(self._processes)

    def reopen(self) -> None:
        self._is_open = True
        for process in self._processes:
            process.launch()

    def set_attribute(self, name: str, value: Any) -> None:
        for refusals in self._ask("set_attribute", name, value) if self._is_open else ():
            if refusals:
                raise TrainingError(*refusals)
        self.attributes = self.attributes | {name: deepcopy(value)}
        for process in self._processes:
            process.plan = replace(process.plan, attributes=self.attributes)

    def turn_to(self, purpose: Purpose) -> None:
        self.purpose = purpose
        for process in self._processes:
            process.plan = replace(process.plan, purpose=purpose)
        self._ask("turn_to", purpose)

    def facts(self) -> EnvFacts:
        return next(filter(None, self._ask("facts")), EnvFacts())

    def why_unsaved(self) -> str | None:
        return next(filter(None, self._ask("why_unsaved")), None)

    def state(self) -> State:
        pairs = zip(self._ask("state"), self._shares, strict=True)
        states = [s and s | {"since": [p.seeds, p.episodes]} for s, p in pairs]
        return {"processes": states} | self._attributes_state()

    def own_states(self) -> list[Any] | None:
        parts = self._ask("own_states")
        return [state for part in parts for state in part] if all(parts) else None

    def restore_own_states(self, saved: list[Any]) -> bool:
        for share in self._shares:
            share.process.send("restore_own_states", saved[share.copies.start : share.copies.stop])
        return all(self._answers())

    def info_keys(self) -> set[str]:
        return {key for keys in self._ask("info_keys") for key in keys or ()}

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        for process in self._processes:
            process.send(method, *arguments)
        return self._answers()

    def _answers(self) -> list[Any]:
        """None from a process that has failed. The next start or step deals with that."""

        def answer(process: EnvProcess) -> Any:
            try:
                return process.receive()
            except TrainingError:
                return None

        return [*map(answer, self._processes)]

    def _take(self, share: _Share, answer: tuple[Any, list[bytes]]) -> Any:
        result, contents = answer
        for view, content in zip(share.views, contents, strict=True):
            view[:] = content
        return result

    def _find_spaces(self, process: EnvProcess) -> Spaces:
        try:
            described = process.call("describe")
        except TrainingError as error:
            describe = partial(process.call, "describe")  # Most likely a slip, so give up sooner.
            described = self._rebuild(process, error, describe, _MOST_IN_A_ROW // 2)
        process.spaces = Spaces.from_description(described)
        return process.spaces

    def _lose(self, share: _Share, error: TrainingError, actions: Array) -> dict[int, Episode]:
        lost = _lost(share)
        if not self.purpose.is_learned_from:
            share.playing = set()
        self._restart(share, error, actions)
        buffers, rows = self.buffers, share.rows
        buffers.rewards[rows], buffers.ended[rows], buffers.terminated[rows] = 0, True, True
        return lost

    def _restart(self, share: _Share, error: TrainingError, actions: Array | None) -> None:
        """The copies that are to play on get new seeds, since the old ones may fail again."""

        def begin() -> None:
            if share.playing:
                last = share.seeds[0] if share.seeds else 0
                share.seeds = env_seeds(last, Stream.RESTARTS, count=len(share.playing))
                share.episodes = 0
            given = share.seeds if share.playing else []
            self._take(share, share.process.call("start", given, None))

        if share.process.plan.spec.max_restarts:
            error = reworded(error, after=self._circumstances(share, actions))
        self._rebuild(share.process, error, begin, _MOST_IN_A_ROW)

    def _circumstances(self, share: _Share, actions: Array | None) -> str:
        words = f" Its seed was {_listed(share.seeds)}"
        if share.episodes:
            words += f", {share.episodes:,} episodes before"
        if actions is not None:
            words += f", and its last action {_listed(self.spaces.actions.split(actions))}"
        return f"{words}."

    def _rebuild(
        self, process: EnvProcess, error: TrainingError, then: Callable[[], Any], tries: int
    ) -> Any:
        cause = error
        for failures in range(tries):
            if error.fault.code not in _RESTARTABLE:
                raise error
            self._restarts.spend(error.fault)
            process.discard()
            time.sleep(_FIRST_WAIT_SECONDS * (2**failures - 1))
            process.launch()
            try:
                return then()
            except TrainingError as again:
                error = again
        after = f" It was made anew {tries} times, and never began an episode."
        raise reworded(cause, after=f"{after} The last: {error.fault.message}")


def _lost(share: _Share) -> dict[int, Episode]:
    return {copy: {LOST: 1.0} for copy in share.playing}


def _listed(values: Sequence[Any]) -> str:
    return f"{', '.join(map(str, values)):.400}"
