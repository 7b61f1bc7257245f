"""One of A3C's actor processes."""

import os
import signal
import sys
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from pydantic import BaseModel

from rlyard_core.algorithms.actor_critic import ActorCriticAgent
from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import Array
from rlyard_core.envs.factory import inspect_env
from rlyard_core.errors import fault_of
from rlyard_core.numerics import training_numerics
from rlyard_core.seeding import Stream, generator, seed_globals, seeds
from rlyard_core.window import Window
from rlyard_schemas.errors import Fault
from rlyard_schemas.metrics import Reading
from rlyard_schemas.spec.job import JobSpec

_LONGEST_SILENCE_SECONDS = 0.5


class Report(BaseModel):
    """What an actor has done since its last report."""

    steps: int = 0
    totals: dict[str, tuple[Reading, int]] = {}
    resting: bool = False
    fault: Fault | None = None


def view_as(block: Any, like: Array) -> Array:
    return np.frombuffer(block, like.dtype).reshape(like.shape)


def run_actor(
    spec: str, rank: int, first_step: int, blocks: list[Any], pipe: "Connection[Any, Any]"
) -> None:
    for request in (signal.SIGINT, signal.SIGTERM):  # The parent saves first, and then ends us.
        signal.signal(request, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):  # The parent has closed the pipe, or is gone.
        try:
            with training_numerics(threads=1):
                actor = _Actor(JobSpec.model_validate_json(spec), rank, first_step, blocks, pipe)
                actor.serve()
        except (EOFError, ConnectionError):
            raise
        except Exception as error:
            pipe.send_bytes(Report(fault=fault_of(error)).model_dump_json().encode())
    sys.stdout.flush()
    os._exit(0)  # Unloading torch takes a second that the parent would have to wait for.


class _Actor:
    def __init__(
        self,
        spec: JobSpec,
        rank: int,
        first_step: int,
        blocks: list[Any],
        pipe: "Connection[Any, Any]",
    ) -> None:
        self._rank, self._pipe = rank, pipe
        self._window = Window()
        setup = Setup(spec, inspect_env(spec.env), self._window)

        # The agent asks for its arrays in the order in which the parent's agent shared them.
        self._taken = np.frombuffer(blocks[0], np.int64)
        remaining = iter(blocks[1:])
        self._agent = ActorCriticAgent(setup, lambda like: view_as(next(remaining), like))

        seed_globals(setup.seed, first_step, rank)
        self._rng = generator(setup.seed, Stream.LEARNER, first_step, rank)
        self._collector = self._agent.collector()
        envs = self._collector.envs
        envs.start(seeds(setup.seed, Stream.ENVS, first_step, rank, count=len(envs)))
        self._report_every = spec.metrics.every_steps // (2 * len(self._taken))
        self._unreported = 0
        self._reported_at = time.monotonic()

    def serve(self) -> None:
        with closing(self._collector.envs):
            while True:
                self._report(resting=True)
                self._train_until(int(self._pipe.recv_bytes()))

    def _train_until(self, rest_at: int) -> None:
        # Each actor writes only its own count, so their sum is exact without a lock.
        while (step := int(self._taken.sum())) < rest_at:
            self._agent.pull()
            steps = self._agent.train(self._collector, self._rng, step)
            self._taken[self._rank] += steps
            self._unreported += steps
            overdue = time.monotonic() - self._reported_at > _LONGEST_SILENCE_SECONDS
            if overdue or self._unreported >= self._report_every:
                self._report(resting=False)

    def _report(self, resting: bool) -> None:
        report = Report(steps=self._unreported, totals=self._window.take(), resting=resting)
        self._pipe.send_bytes(report.model_dump_json().encode())
        self._unreported, self._reported_at = 0, time.monotonic()
