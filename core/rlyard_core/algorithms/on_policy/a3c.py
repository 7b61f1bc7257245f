"""A3C (Mnih et al., 2016): processes that each run A2C on one shared set of weights.

The parent only gathers their reports. The actors never wait for it or for each other, except that
they rest at an evaluation or a checkpoint by steps, so that it happens at the step asked for.
"""

import time
from contextlib import closing
from dataclasses import replace
from multiprocessing.connection import wait

import numpy as np

from rlyard_core.algorithms.learner import Heartbeat, Setup
from rlyard_core.algorithms.on_policy.a2c import A2C
from rlyard_core.arrays import State, copy_into
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.children import Child, Link, SharedArrays, close_children
from rlyard_core.runtime.seeding import Stream, generator, seed_globals
from rlyard_core.window import Window
from rlyard_schemas.spec.algorithms import A3CSpec

_PATIENCE_SECONDS = 0.25
_LONGEST_SILENCE_SECONDS = 0.5


def _step_counts(setup: Setup) -> np.ndarray:
    """Each actor writes only its own, so their sum is exact without a lock."""
    assert isinstance(setup.spec.algorithm, A3CSpec)
    return np.zeros(setup.spec.algorithm.actors, np.int64)


class A3C:
    envs = None

    def __init__(self, setup: Setup) -> None:
        self.step = 0
        self._setup = setup
        self._shared = SharedArrays()
        self._taken = self._shared.place(_step_counts(setup))
        self._agent = A2C(setup, self._shared.place, has_envs=False)
        self._actors: list[Child] = []
        self._busy: list[Child] = []

    def arrays(self) -> State:
        return self._agent.arrays()

    def start(self, saved: State | None) -> str | None:
        if saved:
            self._taken[0] = self.step = saved["step"]
            copy_into(self._agent.arrays(), saved["agent"])
        restarts = replace(self._setup.restarts, unreported=[])
        setup = replace(self._setup, window=Window(), restarts=restarts)
        for rank in range(len(self._taken)):
            self._actors.append(Child(f"Actor {rank}", _act, setup, self._shared, rank, self.step))
        self._busy = list(self._actors)
        while self._busy:
            self._listen()
        return "A3C's actors race, so no two runs are alike"

    def advance(self, rest_at: int, heartbeat: Heartbeat) -> None:
        if not self._busy:
            self._busy = list(self._actors)
            for actor in self._actors:
                actor.send({"rest_at": rest_at, "stages": self._setup.stages})
        self._listen()
        while self._busy and self.step >= rest_at:
            self._listen()

    def snapshot(self) -> Snapshot:
        self._agent.pull()
        return self._agent.snapshot()

    def state(self) -> State:
        return {"step": self.step, "agent": self._agent.arrays()}

    def close(self) -> None:
        close_children(self._actors)

    def _listen(self) -> None:
        """Take at most one report from each actor, and notice any that has died."""
        wait([actor.pipe for actor in self._actors], _PATIENCE_SECONDS)
        for actor in filter(Child.has_news, self._actors):
            report = actor.receive()
            self.step += report["steps"]
            self._setup.window.merge(report["totals"])
            for fault in report["faults"]:
                self._setup.restarts.spend(fault)
            if report["resting"]:
                self._busy.remove(actor)


def _act(link: Link, setup: Setup, shared: SharedArrays, rank: int, first_step: int) -> None:
    taken = shared.attach(_step_counts(setup))
    seed_globals(setup.seed, first_step, rank)
    agent = setup.backend.make(A2C, setup, shared.attach)
    rng = generator(setup.seed, Stream.LEARNER, first_step, rank)
    report_every = setup.spec.metrics.every_steps // (2 * len(taken))
    reported, reported_at = int(taken[rank]), 0.0

    def report(resting: bool) -> None:
        nonlocal reported, reported_at
        steps = int(taken[rank]) - reported
        faults, setup.restarts.unreported = setup.restarts.unreported, []
        totals = setup.window.take()
        link.send({"steps": steps, "totals": totals, "faults": faults, "resting": resting})
        reported, reported_at = reported + steps, time.monotonic()

    with closing(agent):
        agent.runner.start(None, first_step, rank)
        while True:
            report(resting=True)
            order = link.receive()
            setup.stages.update(order["stages"])
            while (step := int(taken.sum())) < order["rest_at"]:
                agent.pull()
                taken[rank] += agent.train(rng, step, heartbeat=lambda: None)
                is_overdue = time.monotonic() - reported_at > _LONGEST_SILENCE_SECONDS
                if is_overdue or taken[rank] - reported >= report_every:
                    report(resting=False)
