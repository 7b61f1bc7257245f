"""A job goes only to a worker that has its tags and secrets, and says which it waits for."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from rlyard_store import jobs
from rlyard_store.scheduling import waiting
from rows import check_in, claim, submit, transact

NEXT = "A worker is about to take it."


def needing(store, tags=(), secrets=(), **resources):
    env = {"id": "CartPole-v1", "secrets": secrets}
    return submit(store, env=env, resources={"tags": tags, **resources})


def told(store, job):
    return transact(store, waiting.reasons, [job])[job.id]


@pytest.mark.parametrize(("field", "need"), [("tags", "tag key"), ("secrets", "secret key")])
def test_a_job_says_what_it_waits_for_and_holds_up_no_other(store, field, need):
    picky, plain = needing(store, **{field: ["key"]}), submit(store)
    reason = f"No worker has the {need}. Start `rlyard worker --{need}`."
    assert told(store, picky) == reason

    other_kind = {"secrets" if field == "tags" else "tags": ["key"]}
    check_in(store, **other_kind)
    check_in(store, -1, id="dead", **{field: ["key"]})
    assert (told(store, picky), told(store, plain)) == (reason, NEXT)
    assert (claim(store, **other_kind).id, claim(store, **other_kind)) == (plain.id, None)

    check_in(store, id="able", **{field: ["key", "more"]})
    check_in(store, id="alike but for that")
    assert told(store, picky) == NEXT
    assert claim(store, **{field: ["key", "more"]}).id == picky.id


def test_one_worker_must_have_all_that_a_job_needs(store):
    job = needing(store, ["a", "b"], ["KEY"], device="cuda")
    start = "Start `rlyard worker --tag a --tag b --secret KEY`."
    check_in(store, id="first", tags=["a"], gpus=1)
    assert told(store, job) == f"No worker has the tag b and the secret KEY. {start}"
    check_in(store, id="second", tags=["b"], secrets=["KEY"], gpus=1)
    all_three = "the tag a, the tag b and the secret KEY"
    assert told(store, job) == f"No worker has {all_three} together. {start}"
    assert claim(store, tags=["b"], secrets=["KEY"], gpus=1) is None
    check_in(store, id="third", tags=["a", "b"], secrets=["KEY"])
    assert told(store, job) == f"No worker with {all_three} has a GPU."


def test_a_job_waits_for_the_busy_worker_that_has_its_tag(store):
    check_in(store, slots=1, tags=["a"])
    check_in(store, id="idle")
    submit(store)
    claim(store, tags=["a"])
    assert (
        told(store, needing(store, "a")) == "Waiting for a free slot on a worker that can run it."
    )


def test_a_jobs_own_worker_takes_it_whatever_it_needs(store):
    job = needing(store, "a", "KEY")
    check_in(store, only_job=job.id)
    assert told(store, job) == NEXT
    assert claim(store, only_job=job.id).id == job.id


def test_a_new_job_inherits_no_need_from_a_deleted_one(store):
    transact(store, jobs.delete, needing(store, "a"))
    assert submit(store).id == claim(store).id


def test_workers_that_claim_at_once_each_get_only_what_they_can_run(store):
    kinds = [[], ["a"], ["b"], ["a", "b"]]
    needs = {needing(store, tags).id: tags for tags in [["nowhere"], *kinds] * 8}
    together = Barrier(2 * len(kinds))

    def work(tags):
        together.wait()
        return [(job.id, tags) for job in iter(lambda: claim(store, tags=tags), None)]

    with ThreadPoolExecutor(together.parties) as pool:
        claims = [each for taken in pool.map(work, 2 * kinds) for each in taken]
    assert sorted(job for job, _ in claims) == sorted(j for j in needs if needs[j] in kinds)
    assert all(set(needs[job]) <= set(tags) for job, tags in claims)
