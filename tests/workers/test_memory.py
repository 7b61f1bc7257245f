"""Jobs share out a worker's memory, by what they state or by the size of their replay."""

import pytest

from processes import endless_job, toy_job, wait_for
from records import finish
from rlyard_schemas.memory import memory_bytes
from rlyard_schemas.records.jobs import JobState
from rlyard_store import jobs
from rlyard_store.scheduling import roster, waiting
from rlyard_store.scheduling.roster import Room
from rlyard_store.scheduling.transitions import update
from rows import check_in, claim, submit, transact
from supervising import log_of, read, reasons_of, supervising, wait_for_row

LARGE_REPLAY = {"name": "sac", "buffer_size": 10**7, "learning_starts": 10**6}


def told(store, job):
    return read(store, waiting.reasons, [read(store, jobs.get, job.id)])[job.id]


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_container_offers_its_own_limit(tmp_path, name):
    (tmp_path / "memory").mkdir()
    machines = memory_bytes(tmp_path)
    for limit, offered in (("max", machines), (str(2**63), machines), ("1000000\n", 10**6)):
        (tmp_path / name).write_text(limit)
        assert memory_bytes(tmp_path) == offered


@pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)
def test_a_stated_need_waits_for_a_worker_that_has_it_free(store):
    check_in(store, memory_gb=8)
    huge, first, second = (submit(store, resources={"memory_gb": gb}) for gb in (16, 5, 4))
    small = submit(store)
    assert told(store, huge).endswith(
        "16 GB of memory, and the largest worker that could run it has 8 GB."
    )
    assert claim(store, memory_gb=8).id == first.id
    assert claim(store, memory_gb=8, room=Room(3, 0, 3)) is None
    assert told(store, second) == "It needs 4 GB of memory, 3 GB is free."
    assert told(store, small) == "It is held behind a larger job, which needs 4 GB of memory."
    assert claim(store, memory_gb=16).id == huge.id


def test_an_estimate_above_all_that_a_worker_has_runs_alone(store):
    check_in(store, memory_gb=8)
    submit(store)
    before = claim(store)
    large, after = transact(store, update, submit(store), memory_gb=20), submit(store)
    assert told(store, large) == "It needs 8 GB of memory, 7.999 GB is free."
    finish(store, before)
    assert claim(store, memory_gb=8, room=Room(4, 0, 8)).id == large.id
    assert told(store, after) == "It needs memory, none is free."


@pytest.mark.slow
def test_of_two_jobs_whose_replay_would_not_fit_together_one_waits_at_no_cost(store):
    both = [submit(store, **endless_job(LARGE_REPLAY, max_retries=0)) for _ in range(2)]

    def sent_back():
        rows = (read(store, jobs.get, job.id) for job in both)
        return next((row for row in rows if row.attempt and row.state != "running"), None)

    with supervising(store, memory_gb=0.5):
        waits = wait_for(sent_back)
        runs = read(store, jobs.get, next(job.id for job in both if job.id != waits.id))
        assert (waits.state, waits.retries, runs.state) == ("queued", 0, "running")
        assert 0.25 < waits.memory_gb < 0.5
        assert f"about {waits.memory_gb:g} GB of memory" in reasons_of(store, waits)[-1]
        wait_for_row(store, runs, lambda row: row.memory_gb)
        assert told(store, waits).startswith(f"It needs {waits.memory_gb:g} GB of memory")
        assert read(store, roster.alive)[0].memory_gb_in_use == waits.memory_gb

        finish(store, runs, JobState.CANCELLED)
        waits = wait_for_row(store, waits, lambda row: row.step)
    # Its environment cannot be saved, but it had nothing to save.
    assert (waits.attempt, waits.resumed_exactly) == (2, True)
    assert "not exact" not in log_of(store, waits)


@pytest.mark.slow
def test_a_job_holds_only_the_replay_that_it_will_fill_or_what_it_states(store):
    short = toy_job(LARGE_REPLAY, 40, seed=1)
    plain, stated = submit(store, **short), submit(store, **short, resources={"memory_gb": 0.02})
    with supervising(store, memory_gb=0.03):
        plain, stated = wait_for_row(store, plain), wait_for_row(store, stated)
    assert [(job.state, job.attempt) for job in (plain, stated)] == [("succeeded", 1)] * 2
    assert (plain.memory_gb, stated.memory_gb, stated.backend) == (0, 0.02, plain.backend)
    assert plain.summary["last_eval_return"] == stated.summary["last_eval_return"]
