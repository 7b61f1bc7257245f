"""How projects share the slots, simulated on a real store with a clock that the test moves."""

import heapq
import math
import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

from database_clock import DatabaseClock
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs, projects
from rlyard_store.ids import new_id
from rlyard_store.scheduling import leases, queue, roster, usage, waiting
from rlyard_store.scheduling.roster import Room
from rlyard_store.scheduling.transitions import change_state
from rows import WORKER

MINUTE, HOUR = 60, 3600


@pytest.fixture
def variables():
    return {}


@cache
def spec_of(project, priority=0, **resources):
    settings = {"project": project, "priority": priority, "resources": resources}
    return check_spec({"algorithm": "a2c", "env": "CartPole-v1", **settings})


class Simulation:
    """Workers that claim whenever they have room, and jobs that last about a given time."""

    def __init__(self, connection, clock):
        self.connection, self._clock, self._chance = connection, clock, random.Random(0)
        self._workers, self._running, self._plans = [], [], {}
        self.started = []

    def add_worker(self, slots, **has):
        named = {"id": new_id("worker"), "slots": slots, "cpus": slots} | has
        self._workers.append(replace(WORKER, **named))
        roster.check_in(self.connection, self._workers[-1], 1e9)

    def set(self, project, **settings):
        projects.lock(self.connection, project)
        projects.update(self.connection, project, settings)

    def submit(self, project, seconds=MINUTE, then=None, **settings):
        """With `then`, another like it is submitted when it "starts" or "ends"."""
        job = jobs.create(self.connection, spec_of(project, **settings), new_id("job"))
        self._plans[job.id] = seconds, then, lambda: self.submit(project, seconds, then, **settings)
        return job

    def flood(self, project, seconds=MINUTE, **settings):
        """A queue that never runs out."""
        return [self.submit(project, seconds, "starts", **settings) for _ in range(5)]

    def run(self, seconds=math.inf, starts=math.inf):
        """For so long, or until so many jobs have started. Returns each project's CPU hours."""
        before = usage.hours(self.connection)
        end, enough = self._clock.now + seconds, len(self.started) + starts
        self._fill()
        while self._running and self._running[0][0] <= end and len(self.started) < enough:
            self._clock.now, job, worker = heapq.heappop(self._running)
            change_state(self.connection, job, JobState.SUCCEEDED, "Done.")
            self._fill(worker)
            self._follow(job, "ends")
        self._clock.now = end if end < math.inf else self._clock.now
        after = usage.hours(self.connection).items()
        return Counter({name: now.cpu - before.get(name, (0,))[0] for name, now in after})

    def _fill(self, only=None):
        for worker in [only] if only else self._workers:
            while (room := self._room(worker)) and (
                job := leases.claim(self.connection, worker, room, 1e9)
            ):
                ends = self._clock.now + self._plans[job.id][0] * self._chance.uniform(0.5, 1.5)
                heapq.heappush(self._running, (ends, job, worker))
                self.started.append(job)
                self._follow(job, "starts")

    def _room(self, worker):
        held = [job for _, job, where in self._running if where is worker]
        cpus, gpus = sum(job.cpus for job in held), sum(job.held_gpus for job in held)
        return Room(worker.cpus - cpus, worker.gpus - gpus) if len(held) < worker.slots else None

    def _follow(self, job, event):
        _, then, submit_another = self._plans[job.id]
        if then == event:
            submit_another()

    @property
    def next_end(self):
        return self._running[0][0] - self._clock.now

    def has_started(self, job):
        return job.id in {each.id for each in self.started}


@pytest.fixture
def service(store):
    clock = DatabaseClock(store)
    with store.database.write() as connection:
        yield Simulation(connection, clock)


@pytest.mark.parametrize(
    ("slots", "seconds_a", "seconds_b", "starts"),
    [
        (1, 2, 2, 80),
        (2, 2, 2, 80),
        (12, HOUR, HOUR, 120),
        pytest.param(1, MINUTE, 10 * MINUTE, 500, marks=pytest.mark.slow),
        pytest.param(2, 10 * HOUR, 20 * MINUTE, 400, marks=pytest.mark.slow),
        pytest.param(8, MINUTE, 10 * MINUTE, 700, marks=pytest.mark.slow),
    ],
)
def test_slot_time_follows_the_weights(service, slots, seconds_a, seconds_b, starts):
    service.add_worker(slots)
    service.set("a", weight=3)
    service.flood("b", seconds_b)
    service.flood("a", seconds_a)
    used = service.run(starts=starts)
    assert used["a"] / used["b"] == pytest.approx(3, rel=0.1)


def test_a_job_counts_as_its_cpus_and_a_gpu_as_eight(service):
    service.add_worker(1, cpus=4, gpus=1)
    service.flood("wide", cpus=4)
    service.flood("gpu", device="cuda")
    service.flood("plain")
    used = service.run(starts=150)
    assert used["wide"] == pytest.approx(used["plain"], rel=0.1)
    assert 8 * used["gpu"] == pytest.approx(used["plain"], rel=0.1)


@pytest.mark.parametrize("slots", [1, 3])
def test_a_single_job_takes_the_next_slot_whatever_its_project_used_before(service, slots):
    service.add_worker(slots)
    service.submit("small", 100 * HOUR)
    service.flood("large", 20 * HOUR)
    service.run(160 * HOUR)
    for _ in range(3):
        job = service.submit("small", 20 * HOUR)
        assert queue.head(service.connection, "small", 1)[0].position == 1
        service.run(starts=1)
        assert service.started[-1].id == job.id
        service.run(40 * HOUR)


def test_a_single_job_goes_first_even_before_anything_has_run(service):
    many, single = service.flood("large"), service.submit("small")
    service.add_worker(1)
    service.run(starts=3)
    assert [job.id for job in service.started] == [single.id, many[0].id, many[1].id]


@pytest.mark.parametrize("was", ["absent", "idle", "held", "outranked"])
def test_a_project_that_has_not_been_competing_has_saved_up_nothing(service, was):
    service.add_worker(2)
    if was == "idle":
        service.submit("late")
    elif was == "held":
        service.set("late", max_running_jobs=0)
        service.flood("late")
    elif was == "outranked":
        service.submit("late", priority=-1)
    service.flood("early")
    service.run(starts=40)
    service.set("late", max_running_jobs=None)
    service.flood("late")
    used = service.run(starts=20)
    assert 0.7 < used["late"] / used["early"] < 1.4


def test_use_that_kept_nobody_waiting_is_not_held_against_a_project(service):
    service.add_worker(1)
    service.submit("early", 20 * MINUTE)
    service.flood("early")
    service.run(0)
    service.run(service.next_end - MINUTE)
    service.flood("late")
    service.run(starts=4)
    assert "early" in [job.project for job in service.started[1:]]


def test_slots_that_come_free_together_are_shared_out_by_weight(service):
    service.set("a", weight=3)
    service.flood("a")
    service.flood("b")
    for _ in range(12):
        service.add_worker(1)
    service.run(0)
    assert Counter(job.project for job in service.started) == {"a": 9, "b": 3}


def test_priority_comes_before_share(service):
    service.add_worker(1)
    service.flood("urgent", priority=1)
    service.submit("other")
    assert set(service.run(starts=5)) == {"urgent"}


@pytest.mark.slow
def test_projects_share_a_gpu_by_weight_while_others_use_far_more_cpus(service):
    service.add_worker(1, gpus=1)
    service.add_worker(1, cpus=64)
    service.set("a", weight=3)
    service.flood("b", device="cuda")
    service.flood("a", device="cuda")
    service.flood("c", cpus=64)
    used = service.run(starts=200)
    assert used["a"] / used["b"] == pytest.approx(3, rel=0.1)


def test_small_jobs_do_not_starve_a_large_one_whose_project_is_busy_elsewhere(service):
    service.add_worker(8)
    service.add_worker(6)
    service.flood("other")
    service.run(starts=20)
    service.set("ours", weight=0.3)
    large = service.submit("ours", cpus=8)
    service.flood("ours")
    service.run(10 * MINUTE)
    assert service.has_started(large)


def test_projects_that_keep_coming_back_with_one_job_shut_nobody_out(service):
    service.add_worker(1)
    service.flood("steady")
    for name in "xyz":
        service.submit(name, then="ends")
    used = service.run(starts=60)
    assert used["steady"] > 0.15 * used.total()


def test_positions_foretell_the_order_and_reasons_name_the_share(service):
    service.set("a", weight=2)
    service.set("held", max_running_jobs=0)
    held = service.submit("held")
    queued = {name: [service.submit(name) for _ in range(6)] for name in "ab"}
    urgent = service.submit("b", priority=1)
    told = queue.head(service.connection, None, 50)
    assert [job.position for job in told] == list(range(1, 15))
    assert (told[0].id, told[-1].id) == (urgent.id, held.id)
    assert "".join(job.project for job in told[1:10]) == "abaabaaba"
    for name, limit in ((None, 3), ("b", 2)):
        part = queue.head(service.connection, name, limit)
        assert part == [job for job in told if name in (None, job.project)][:limit]

    service.add_worker(1)
    service.run(0)
    assert list(waiting.reasons(service.connection, [queued["a"][0], queued["b"][0]]).values()) == [
        "Waiting for a free slot.",
        "Waiting for a free slot. A project that is further below its share goes first.",
    ]
