"""A3C (Mnih et al., 2016): the process that starts the actors and hears their reports.

It trains nothing itself. The actors never wait for it or for each other, except that they rest
at an evaluation or a checkpoint by steps, so that those happen at the step that was asked for.
"""

import ctypes
import multiprocessing
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

import numpy as np

from rlyard_core.algorithms.a3c_actor import Report, run_actor, view_as
from rlyard_core.algorithms.actor_critic import ActorCriticAgent
from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import Array, State, copy_into
from rlyard_core.errors import TrainingError
from rlyard_core.policy import Policy
from rlyard_schemas.errors import Fault
from rlyard_schemas.spec.algorithms import A3CSpec

_PATIENCE_SECONDS = 0.25
_EXIT_SECONDS = 2.0

# A forked child would inherit the locks of threads that it does not have.
_PROCESSES = multiprocessing.get_context("spawn")


class _Actor(NamedTuple):
    rank: int
    process: BaseProcess
    pipe: "Connection[Any, Any]"


class A3C:
    def __init__(self, setup: Setup) -> None:
        assert isinstance(setup.spec.algorithm, A3CSpec)
        self.step = 0
        self._setup = setup
        self._blocks: list[Any] = []
        self._taken = self._share(np.zeros(setup.spec.algorithm.actors, np.int64))
        self._agent = ActorCriticAgent(setup, self._share)
        self._actors: list[_Actor] = []
        self._busy: list[_Actor] = []

    def arrays(self) -> State:
        return self._agent.arrays()

    def start(self, saved: State | None) -> str | None:
        if saved:
            self._taken[0] = self.step = saved["step"]
            copy_into(self._agent.arrays(), saved["agent"])
        for rank in range(len(self._taken)):
            ours, theirs = _PROCESSES.Pipe()
            arguments = (self._setup.spec.model_dump_json(), rank, self.step, self._blocks, theirs)
            process = _PROCESSES.Process(target=run_actor, args=arguments, name=f"actor-{rank}")
            process.start()
            theirs.close()
            self._actors.append(_Actor(rank, process, ours))
        self._busy = list(self._actors)
        while self._busy:
            self._listen()
        return "A3C's actors race, so no two runs are alike"

    def advance(self, rest_at: int) -> None:
        if not self._busy:
            self._busy = list(self._actors)
            for actor in self._actors:
                with suppress(OSError):  # Listening finds out why it is gone.
                    actor.pipe.send_bytes(str(rest_at).encode())
        self._listen()
        while self._busy and self.step >= rest_at:
            self._listen()

    def policy(self) -> Policy:
        self._agent.pull()
        return self._agent.policy()

    def state(self) -> State:
        return {"step": self.step, "agent": self._agent.arrays()}

    def close(self) -> None:
        for actor in self._actors:
            actor.pipe.close()
        for actor in self._actors:
            if actor not in self._busy:
                actor.process.join(_EXIT_SECONDS)
            actor.process.kill()
            actor.process.join()

    def _share(self, initial: Array) -> Array:
        self._blocks.append(_PROCESSES.RawArray(ctypes.c_byte, initial.nbytes))
        shared = view_as(self._blocks[-1], initial)
        shared[...] = initial
        return shared

    def _listen(self) -> None:
        """Take at most one report from each actor, and notice any that has died."""
        ready = wait([actor.pipe for actor in self._actors], _PATIENCE_SECONDS)
        for actor in self._actors:
            if actor.pipe in ready:
                self._receive(actor)
            elif not actor.process.is_alive() and not actor.pipe.poll():
                raise _death_of(actor)  # A child of its own keeps the pipe open.

    def _receive(self, actor: _Actor) -> None:
        try:
            report = Report.model_validate_json(actor.pipe.recv_bytes())
        except (EOFError, OSError):
            raise _death_of(actor) from None
        if report.fault:
            message = f"Actor {actor.rank}: {report.fault.message}"
            raise TrainingError(report.fault.model_copy(update={"message": message}))
        self.step += report.steps
        self._setup.window.merge(report.totals)
        if report.resting:
            self._busy.remove(actor)


def _death_of(actor: _Actor) -> TrainingError:
    actor.process.join(_EXIT_SECONDS)
    return TrainingError(Fault.of_dead_process(f"Actor {actor.rank}", actor.process.exitcode or 0))
