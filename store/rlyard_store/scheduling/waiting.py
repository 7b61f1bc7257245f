"""Why a queued job has not started."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import fields
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.needs import in_words, needed_by, offered_by, worker_command
from rlyard_schemas.records.workers import how_to_install
from rlyard_store.database import Row
from rlyard_store.scheduling import queue, roster
from rlyard_store.scheduling.queue import Shortage, Turn
from rlyard_store.scheduling.roster import Profile, Room
from rlyard_store.scheduling.shares import Standings


class _Stage(IntEnum):
    """How near a job is to starting at one worker, nearest first."""

    NEXT = auto()
    IN_LINE = auto()
    HELD = auto()
    SHORT = auto()
    NO_SLOT = auto()
    RESTING = auto()


class _Wait(NamedTuple):
    stage: _Stage
    shortage: Shortage | None = None  # Its own, or that of the job which holds it back.

    @property
    def distance(self) -> tuple[int, float]:
        return self.stage, self.shortage.needed - self.shortage.free if self.shortage else 0


class _Worker:
    """A worker as its next claim would find it."""

    def __init__(self, connection: sa.Connection, row: Row, turns: dict[Hashable, Turn]) -> None:
        """It shares `turns` with other workers, since finding one may read the whole queue."""
        self._connection, self._row, self._turns = connection, row, turns
        self.profile = Profile(**{each.name: getattr(row, each.name) for each in fields(Profile)})
        self.offers = offered_by(self.profile)
        memory = roster.free_memory(row.memory_gb, row.memory_gb_in_use)
        self._room = Room(max(row.cpus - row.cpus_in_use, 0), row.free_gpu_share, memory)

    @cached_property
    def _turn(self) -> Turn:
        key = _equipment(self._row), self._room.gpu_share  # No other room bears on the order.
        if key not in self._turns:
            self._turns[key] = queue.turn_at(self._connection, self.profile, self._room)
        return self._turns[key]

    def is_dedicated_to(self, job: Row) -> bool:
        only = self.profile.only_job or self.profile.only_study
        return only is not None and only in (job.id, job.study_id)

    def favours_another(self, job: Row) -> bool:
        """Whether it is by share that another project's job comes first."""
        first, load = self._first_for(job), self._turn.standings.load
        return bool(first.priority == job.priority and load(first.project) < load(job.project))

    def _first_for(self, job: Row) -> Row:
        return (job.needs_gpu and self._turn.passed_over) or self._turn.job or job

    def wait_of(self, job: Row) -> _Wait:
        if self._row.resting:
            return _Wait(_Stage.RESTING)
        if self._row.slots_in_use >= self._row.slots:
            return _Wait(_Stage.NO_SLOT)
        if shortage := queue.shortage(job, self.profile, self._room):
            return _Wait(_Stage.SHORT, shortage)
        ahead = self._first_for(job)
        if shortage := queue.shortage(ahead, self.profile, self._room):
            return _Wait(_Stage.HELD, shortage)
        return _Wait(_Stage.NEXT if ahead.id == job.id else _Stage.IN_LINE)


def reasons(connection: sa.Connection, queued: Sequence[Row]) -> dict[str, str]:
    """By job id. No reason names another job, since that may be another project's."""
    if not queued:
        return {}
    rows = [row for row in roster.answering(connection) if row.slots]
    # Workers that are alike give one answer, so a fleet of them costs little more than one.
    unlike = {_likeness(row): row for row in rows}.values()
    turns: dict[Hashable, Turn] = {}
    workers = [_Worker(connection, row, turns) for row in unlike]
    at_limit = Standings(connection).at_limit
    return {
        job.id: _why_held(at_limit[job.project])
        if job.project in at_limit
        else _reason(job, workers, is_alone=len(rows) == 1)
        for job in queued
    }


def _why_held(limit: int) -> str:
    if limit == 0:
        return "Its project is on hold: max_running_jobs is 0."
    return f"Its project is running as many jobs as it may: max_running_jobs is {limit:,}."


def _equipment(worker: Row) -> Hashable:
    sizes = worker.cpus, worker.gpus, worker.memory_gb
    offers = frozenset(offered_by(worker))
    return sizes, tuple(worker.extras), offers, worker.only_job, worker.only_study


def _likeness(worker: Row) -> Hashable:
    is_full = worker.slots_in_use >= worker.slots
    in_use = worker.cpus_in_use, worker.free_gpu_share, worker.memory_gb_in_use
    return _equipment(worker), worker.resting, is_full or in_use


def _reason(job: Row, workers: Sequence[_Worker], is_alone: bool) -> str:
    """What stands between a job and the worker that is nearest to taking it."""
    able, why_none = _able_to_run(job, workers)
    able += [worker for worker in workers if worker.is_dedicated_to(job)]
    if not able:
        return why_none
    nearest = min(able, key=lambda worker: worker.wait_of(job).distance)
    reason = _in_words(nearest.wait_of(job), is_alone, is_picky=len(able) < len(workers))
    if nearest.favours_another(job):
        reason += " A project that is further below its share goes first."
    return reason


def _in_words(wait: _Wait, is_alone: bool, is_picky: bool) -> str:
    if wait.shortage and wait.stage == _Stage.HELD:
        return f"It is held behind a larger job, which needs {_needed(wait.shortage)}."
    if wait.shortage:
        where = "" if is_alone else " on the worker with the most room"
        return f"It needs {_needed(wait.shortage)}, {_free(wait.shortage)}{where}."
    where = " on a worker that can run it" if is_picky else ""
    return {
        _Stage.NEXT: "A worker is about to take it.",
        _Stage.IN_LINE: "The jobs ahead of it are about to start.",
        _Stage.NO_SLOT: f"Waiting for a free slot{where}.",
        _Stage.RESTING: "Each worker that could run it is stopping, or resting after a fault.",
    }[wait.stage]


def _needed(shortage: Shortage) -> str:
    if shortage.resource == "memory":
        is_known = shortage.needed > roster.LEAST_MEMORY_GB
        return f"{round(shortage.needed, 3):g} GB of memory" if is_known else "memory"
    return f"{shortage.needed:g} {shortage.resource}{'' if shortage.needed == 1 else 's'}"


def _free(shortage: Shortage) -> str:
    if shortage.resource == "memory" and shortage.free:
        return f"{round(shortage.free, 3):g} GB is free"
    free = round(shortage.free, 6)  # A worker adds a little to its shares, for rounding.
    return f"{f'{free:g}' if free else 'none'} {'are' if free > 1 else 'is'} free"


def _able_to_run(job: Row, workers: Sequence[_Worker]) -> tuple[list[_Worker], str]:
    """Those that take any job and could run this one if they were idle, or why there are none."""
    able = [w for w in workers if not (w.profile.only_job or w.profile.only_study)]
    needs = needed_by(job.spec)
    if needs and not any(w.offers.issuperset(needs) for w in able):
        return [], _why_unmet(needs, able)
    if not (able := [w for w in able if w.offers.issuperset(needs)]):
        others = ", except for another job or study alone" if workers else ""
        return [], f"No worker is running{others}. Start `rlyard serve` or `rlyard worker`."
    worker = f"worker with {in_words(needs)}" if needs else "worker"
    if job.needs_gpu and not (able := [w for w in able if w.profile.gpus]):
        return [], f"No {worker} has a GPU."
    if job.needs_gpu and not (able := [w for w in able if w.profile.gpus >= job.gpu_share]):
        gpus = f"{job.gpu_share:g} GPUs, one for each learner"
        return [], f"It needs {gpus}, and no {worker} has so many."
    who = f"No {worker} {'and' if needs else 'with'} a GPU" if job.needs_gpu else f"No {worker}"
    if job.extra and not (able := [w for w in able if job.extra in w.profile.extras]):
        return [], f"{who} has the {job.extra} extra. {how_to_install(job.extra)}"
    memories = {w: w.profile.memory_gb or math.inf for w in able}
    if job.states_memory and not (able := [w for w in able if memories[w] >= job.memory_gb]):
        largest = f"the largest worker that could run it has {max(memories.values()):g} GB"
        return [], f"It needs {job.memory_gb:g} GB of memory, and {largest}."
    most = max(w.profile.cpus for w in able)
    too_small = f"It needs {job.cpus} CPUs, and the largest worker that could run it has {most}."
    return [w for w in able if w.profile.cpus >= job.cpus], too_small


def _why_unmet(needs: Sequence[str], workers: Sequence[_Worker]) -> str:
    nowhere = [need for need in needs if not any(need in w.offers for w in workers)]
    lacked = in_words(nowhere) if nowhere else f"{in_words(needs)} together"
    return f"No worker has {lacked}. Start `{worker_command(needs)}`."
