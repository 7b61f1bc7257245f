"""A project's `max_priority`, as jobs, studies and evaluations meet it."""

from functools import partial

import pytest

import rlyard
from rlyard_api.service.studies import advance
from rlyard_store import jobs, projects
from rlyard_store.kinds import Kind
from rows import claim, transact
from studying import JOB, finish

CHANCE = {"env": "CartPole-v1", "policies": {"chance": "random"}}


@pytest.fixture
def variables():
    return {}


def limit_to(store, priority):
    with store.database.write() as connection:
        projects.lock(connection, "default")
        projects.update(connection, "default", {"max_priority": priority})


def priority_of(store, work_id, kind=Kind.JOB):
    return transact(store, jobs.get, work_id, kind=kind).priority


def test_asking_for_more_is_refused_and_a_replay_is_not(store, idle_client):
    client, high = idle_client, {"priority": 3}
    kinds = (
        (client.submit, client.validate, JOB | high, "/priority"),
        (client.evaluate, client.validate_evaluation, CHANCE | high, "/priority"),
        (client.submit_study, client.validate_study, {"job": JOB | high}, "/job/priority"),
        (
            client.submit_study,
            client.validate_study,
            {"job": JOB, "search": {"priority": [0, 3]}},
            "/search/priority",
        ),
    )
    for number, (submit, validate, spec, pointer) in enumerate(kinds):
        limit_to(store, 3)
        once = partial(submit, spec, idempotency_key=str(number))
        first = once()
        limit_to(store, 2)
        assert once().id == first.id
        for ask in (submit, validate):
            with pytest.raises(rlyard.InvalidRequestError, match="at most 2") as raised:
                ask(spec)
            assert [problem.pointer for problem in raised.value.errors] == [pointer]


def test_work_that_gives_no_priority_gets_a_limit_below_zero(store, idle_client):
    limit_to(store, 5)
    assert priority_of(store, idle_client.submit(JOB).id) == 0
    limit_to(store, -5)
    job = idle_client.submit(JOB, idempotency_key="k")
    assert (priority_of(store, job.id), job.spec) == (-5, idle_client.validate(JOB))
    assert idle_client.submit(JOB, idempotency_key="k").id == job.id
    assert priority_of(store, idle_client.evaluate(CHANCE).id, Kind.EVALUATION) == -5
    assert priority_of(store, idle_client.submit_study({"job": JOB}).job_ids[0]) == -5
    assert (job.capped_priority, "priority" in job.spec) == (-5, False)
    assert idle_client.evaluate(CHANCE).capped_priority == -5


def test_a_limit_has_no_say_in_what_is_a_replay(store, idle_client):
    limit_to(store, -5)
    capped = idle_client.submit(JOB, idempotency_key="capped")
    idle_client.submit(JOB, priority=-5, idempotency_key="asked")
    with pytest.raises(rlyard.RlyardError, match="from another spec"):
        idle_client.submit(JOB, idempotency_key="asked")
    limit_to(store, None)
    assert idle_client.submit(JOB, idempotency_key="capped").id == capped.id


def test_a_lowered_limit_caps_a_studys_later_jobs_and_a_resumed_job(store, idle_client):
    paused = idle_client.submit(JOB, priority=9).pause()
    spec = {"job": JOB | {"priority": 9}, "seeds": 2, "max_concurrent_jobs": 1}
    study = idle_client.submit_study(spec)
    limit_to(store, 1)
    finish(store, claim(store).id, 1.0)
    advance(store, study.id)
    assert [priority_of(store, each) for each in study.refresh().job_ids] == [9, 1]
    assert (paused.resume().capped_priority, priority_of(store, paused.id)) == (1, 1)
