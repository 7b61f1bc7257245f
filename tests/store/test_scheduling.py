"""Which job a worker gets, and what a waiting job is told."""

from dataclasses import replace

import pytest

from processes import wait_for
from rlyard_schemas.spec.validation import check_spec
from rlyard_store.scheduling import roster
from rlyard_store.scheduling.leases import Room
from rlyard_workers.capacity import Capacity
from rlyard_workers.supervisor import Supervisor
from rows import WORKER, claim, submit, transact

GPU = {"resources": {"device": "cuda"}}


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

    def told():
        return roster.waiting_reason(picky, transact(store, roster.alive))

    transact(store, roster.check_in, replace(WORKER, id="dead", **has), -1)
    assert "No worker is running" in told()
    transact(store, roster.check_in, WORKER, 60)
    assert reason in told()
    assert (claim(store).id, claim(store)) == (plain.id, None)

    transact(store, roster.check_in, replace(WORKER, id="able", **has), 60)
    assert "Waiting for a free slot" in told()
    assert claim(store, **has).id == picky.id


def test_small_jobs_do_not_starve_a_large_one(store):
    large, _ = submit(store, resources={"cpus": 4}), submit(store)
    assert claim(store, room=Room(cpus=3, gpu_share=0)) is None
    assert claim(store).id == large.id


def test_a_job_that_waits_for_a_gpu_holds_back_only_gpu_jobs(store):
    submit(store, **GPU)
    submit(store, resources={"device": "cuda", "gpu_share": 0.5})
    on_cpu = submit(store)
    half_free = {"gpus": 1, "room": Room(cpus=4, gpu_share=0.5)}
    assert (claim(store, **half_free).id, claim(store, **half_free)) == (on_cpu.id, None)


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
    assert capacity.room() == (88, pytest.approx(0.1))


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
