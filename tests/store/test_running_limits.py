"""A project's `max_running_jobs`."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import Mock

import pytest

from processes import endless_job, wait_for
from records import finish
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs, projects
from rlyard_store.ids import new_id
from rlyard_store.kinds import Kind
from rlyard_store.scheduling import leases, queue, waiting
from rlyard_store.scheduling.transitions import change_state, update
from rows import check_in, claim, set_project, submit, transact
from supervising import supervising, wait_for_row

THREADS = 8


def test_a_project_at_its_limit_is_told_so_holds_back_nobody_and_wakes_nobody(store):
    check_in(store)
    set_project(store, "ours", max_running_jobs=0)
    first = submit(store, project="ours", priority=1, resources={"cpus": 4})
    second, theirs = submit(store, project="ours"), submit(store)

    def told(job):
        return transact(store, waiting.reasons, [job])[job.id]

    assert told(first) == "Its project is on hold: max_running_jobs is 0."
    assert (claim(store).id, claim(store), transact(store, queue.kinds)) == (theirs.id, None, [])

    set_project(store, "ours", max_running_jobs=1)
    running = claim(store)
    assert (running.id, claim(store), transact(store, queue.kinds)) == (first.id, None, [])
    assert told(second).endswith("as many jobs as it may: max_running_jobs is 1.")
    finish(store, running)
    assert (transact(store, queue.kinds), claim(store).id) == ([False], second.id)


def test_evaluations_and_dedicated_workers_are_within_the_limit(store):
    set_project(store, "default", max_running_jobs=1)
    evaluation = transact(store, update, submit(store), kind=Kind.EVALUATION, spec={"episodes": 1})
    spec = check_spec({"env": "CartPole-v1"})
    trial = transact(store, jobs.create, spec, new_id("job"), study_id="study_1")
    assert claim(store).id == evaluation.id
    assert claim(store) is claim(store, only_job=trial.id) is None
    assert claim(store, only_study="study_1") is None
    finish(store, transact(store, jobs.get, evaluation.id, kind=Kind.EVALUATION))
    assert claim(store, only_study="study_1").id == trial.id


def test_workers_that_claim_at_once_keep_to_the_limits_and_the_weights(store):
    set_project(store, "limited", max_running_jobs=2, weight=100)
    set_project(store, "heavy", weight=1.9)
    for name in ("limited", "heavy", "light"):
        for _ in range(THREADS):
            submit(store, project=name)
    together = Barrier(THREADS)

    def take(index):
        together.wait()
        return claim(store, id=f"worker_{index}").project

    with ThreadPoolExecutor(THREADS) as pool:
        taken = Counter(pool.map(take, range(THREADS)))
    assert taken["limited"] == 2
    assert taken["heavy"] >= taken["light"] >= 1


def test_the_limit_is_never_passed_while_jobs_are_claimed_ended_and_handed_back(store):
    set_project(store, "default", max_running_jobs=3)
    queued = [submit(store).id for _ in range(40)]

    def end(connection, job, is_done):
        job = leases.fence(connection, leases.Lease(job.id, job.attempt))
        if is_done:
            return change_state(connection, job, JobState.SUCCEEDED, "Done.")
        return leases.hand_back(connection, job, "Stopped.")

    def work(index):
        chance, done, most = random.Random(index), [], 0
        while job := claim(store, id=f"worker_{index}"):
            with store.database.read() as connection:
                most = max(most, projects.count_jobs(connection, JobState.RUNNING).total())
            if transact(store, end, job, chance.random() < 0.8).state == JobState.SUCCEEDED:
                done.append(job.id)
        return done, most

    with ThreadPoolExecutor(THREADS) as pool:
        done, most = zip(*pool.map(work, range(THREADS)), strict=True)
    assert max(most) <= 3
    assert sorted(job for each in done for job in each) == sorted(queued)


@pytest.mark.slow
@pytest.mark.parametrize("variables", [{}])
def test_other_workers_are_woken_when_a_limited_projects_job_ends(store, monkeypatch):
    set_project(store, "default", max_running_jobs=1)
    first = submit(store, **endless_job())
    submit(store, resources={"device": "cuda"})
    monkeypatch.setattr(store.broker, "wake", wake := Mock())
    with supervising(store):
        finish(store, wait_for_row(store, first, lambda row: row.attempt), JobState.CANCELLED)
        wait_for(lambda: wake.called)
    wake.assert_called_once_with(True)
