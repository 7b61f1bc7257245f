"""Which job a worker gets, and what a waiting job is told."""

import random
from dataclasses import replace

import pytest

from processes import wait_for
from records import finish
from rlyard_schemas.spec.validation import check_spec
from rlyard_store.scheduling import leases, queue, roster, waiting
from rlyard_store.scheduling.roster import Room
from rlyard_workers.capacity import Capacity
from rlyard_workers.supervisor import Supervisor
from rows import WORKER, check_in, claim, fall_silent, submit, transact

GPU = {"resources": {"device": "cuda"}}
NEXT = "A worker is about to take it."


def told(store, *queued):
    return list(transact(store, waiting.reasons, queued).values())


@pytest.mark.parametrize(
    ("needs", "has", "reason"),
    [
        ({"resources": {"cpus": 8}}, {"cpus": 8}, "needs 8 CPUs, and the largest worker"),
        (GPU, {"gpus": 1}, "No worker has a GPU."),
        ({"env": "Hopper-v5"}, {"extras": ["mujoco"]}, 'pip install ".[mujoco]"'),
    ],
)
def test_a_job_waits_for_a_worker_that_can_run_it_and_holds_up_no_other(store, needs, has, reason):
    picky, plain = submit(store, priority=1, **needs), submit(store)

    check_in(store, -1, id="dead", **has)
    assert "No worker is running" in told(store, picky)[0]
    check_in(store)
    assert reason in told(store, picky)[0]
    assert told(store, plain) == [NEXT]
    assert (claim(store).id, claim(store)) == (plain.id, None)

    check_in(store, id="able", **has)
    assert told(store, picky) == [NEXT]
    assert claim(store, **has).id == picky.id


def test_small_jobs_are_held_behind_a_large_one_and_each_is_told_why_it_waits(store):
    check_in(store, slots=2, cpus=2)
    submit(store)
    running = claim(store)
    large, *small = submit(store, resources={"cpus": 2}), submit(store), submit(store)
    held = "It is held behind a larger job, which needs 2 CPUs."
    assert told(store, large, *small) == ["It needs 2 CPUs, 1 is free.", held, held]
    assert claim(store, cpus=2, room=Room(cpus=1, gpu_share=0)) is None

    finish(store, running)
    assert told(store, large, small[0]) == [NEXT, "The jobs ahead of it are about to start."]
    running = claim(store)
    assert (running.id, told(store, small[0])) == (large.id, ["It needs 1 CPU, none is free."])

    finish(store, running)
    assert [claim(store).id for _ in small] == [job.id for job in small]
    assert told(store, submit(store)) == ["Waiting for a free slot."]


def test_a_job_that_waits_for_a_gpu_holds_back_only_gpu_jobs(store):
    check_in(store, gpus=1)
    whole, half = (
        submit(store, **GPU),
        submit(store, resources={"device": "cuda", "gpu_share": 0.5}),
    )
    on_cpu = submit(store)
    half_free = {"gpus": 1, "room": Room(cpus=4, gpu_share=0.5 + 1e-9)}
    assert (claim(store, **half_free).id, claim(store, **half_free)) == (on_cpu.id, None)
    check_in(store, gpus=1)
    assert told(store, whole, half, submit(store)) == [
        "It needs 1 GPU, 0.5 is free.",
        "It is held behind a larger job, which needs 1 GPU.",
        NEXT,
    ]


def test_a_job_is_told_of_the_worker_that_is_nearest_to_taking_it(store):
    job = submit(store, resources={"cpus": 4}, priority=-1)

    def occupy(worker, cpus, **has):
        check_in(store, id=worker, **has)
        submit(store, resources={"cpus": cpus})
        claim(store, id=worker)
        return told(store, job)[0]

    check_in(store, id="exporter", slots=0)
    assert told(store, job)[0].startswith("No worker is running. Start")
    check_in(store, id="another's", only_job="job_other")
    assert "except for another job" in told(store, job)[0]
    assert occupy("full", 1, slots=1) == "Waiting for a free slot on a worker that can run it."
    assert occupy("busy", 3) == "It needs 4 CPUs, 1 is free on the worker with the most room."
    assert occupy("as busy", 3).startswith("It needs 4 CPUs, 1 is free on")
    assert occupy("freer", 2).startswith("It needs 4 CPUs, 2 are free")
    check_in(store, id="its own", cpus=1, only_job=job.id)
    assert told(store, job) == [NEXT]


def test_a_worker_that_rests_or_has_fallen_silent_is_not_promised(store):
    job = submit(store)
    transact(store, roster.check_in, WORKER, 60, resting=True)
    assert "resting after a fault" in told(store, job)[0]
    check_in(store)
    assert told(store, job) == [NEXT]
    fall_silent(store)
    assert "No worker is running" in told(store, job)[0]


@pytest.mark.parametrize("variables", [{}])
def test_the_job_that_is_told_that_it_is_next_is_the_one_that_is_claimed(store):
    chance, capacity, running = random.Random(0), Capacity(3, 4, ["a", "b"]), []
    worker, claims = check_in(store, slots=3, gpus=2), []
    for _ in range(40):
        resources = {"cpus": chance.choice([1, 1, 2, 3, 5]), "gpu_share": chance.choice([0.5, 1])}
        resources["device"] = chance.choice(["cpu", "cuda"])
        submit(store, resources=resources, priority=chance.randrange(2))
    for _ in range(60):
        room = capacity.room()
        transact(store, roster.report_room, worker, room or Room(0, 0))
        reasons = transact(store, waiting.reasons, transact(store, queue.head, None, 99))
        job = room and transact(store, leases.claim, worker, room, 60)
        assert [each for each in reasons if reasons[each] == NEXT] == ([job.id] if job else [])
        claims.append(job is not None)
        if job:
            running.append((job, capacity.reserve(check_spec(job.spec))))
        elif running:
            ended, reservation = running.pop(chance.randrange(len(running)))
            finish(store, ended)
            capacity.release(reservation)
    assert 20 < sum(claims) < 40


def spec(algorithm="sac", **resources):
    return check_spec({"algorithm": algorithm, "env": "Any", "resources": resources})


@pytest.mark.parametrize(("priority", "gpus"), [(0, []), (1, ["b"])])
def test_an_auto_job_takes_no_gpu_that_an_earlier_job_waits_for(store, priority, gpus):
    submit(store, resources={"device": "cuda", "learners": 2})
    auto = submit(store, algorithm="sac", priority=priority)
    supervisor = Supervisor(store, replace(WORKER, gpus=2), ["a", "b"])
    supervisor._capacity.reserve(spec(device="cuda"))
    started = []
    supervisor._run = lambda attempt, held: started.append((attempt.lease.job_id, held.gpus))
    supervisor.fill_slots()
    assert wait_for(lambda: started) == [(auto.id, gpus)]


def test_gpus_are_handed_out_whole_or_packed_by_share():
    capacity = Capacity(slots=99, cpus=99, gpus=["a", "b"])
    tenths = [capacity.reserve(spec(device="cuda", gpu_share=0.1)) for _ in range(10)]
    assert [each.gpus for each in tenths] == [["a"]] * 10
    assert capacity.reserve(spec(device="cuda")).gpus == ["b"]
    assert capacity.room().gpu_share == pytest.approx(0, abs=1e-6)
    assert capacity.reserve(spec(device="auto")).gpus == []
    capacity.release(tenths[0])
    assert capacity.room() == Room(88, pytest.approx(0.1))


def test_a_job_that_cannot_use_a_gpu_reserves_none():
    capacity = Capacity(slots=4, cpus=4, gpus=["a"])
    specs = [spec(device="cpu"), spec(backend="fused"), spec("a3c"), spec()]
    assert [capacity.reserve(each).gpus for each in specs] == [[], [], [], ["a"]]
    assert capacity.room() is None


def test_learners_on_cuda_wait_for_a_whole_gpu_each():
    capacity = Capacity(slots=9, cpus=9, gpus=["a", "b", "c"])
    assert capacity.reserve(spec(cpus=2, learners=2)).gpus == []
    capacity.reserve(spec(device="cuda", gpu_share=0.1))
    assert capacity.room().gpu_share == 2
    assert capacity.reserve(spec(device="cuda", cpus=2, learners=2)).gpus == ["b", "c"]
    assert capacity.room().gpu_share == pytest.approx(0.9)
