"""What REST, gRPC and the command line say of workers, the queue and the length of a list."""

import re

import pytest

from commands import output_of
from records import finish
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rows import check_in, claim, fall_silent, submit, transact


@pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)
def test_a_projects_key_gets_true_counts_and_no_name_of_anothers(
    api, rest, rpc, store, monkeypatch
):
    check_in(store, slots=3, cpus=4, memory_gb=8)
    fall_silent(store, check_in(store, id="lost", name="lost"))
    theirs = [submit(store, project="theirs", resources={"cpus": n}) for n in (1, 2, 2, 1, 1, 1, 1)]
    assert [claim(store).id for _ in range(2)] == [job.id for job in theirs[:2]]
    ours = [submit(store, project="ours", priority=priority).id for priority in (-1, 0)]
    key = transact(store, keys.create, KeyRequest(name="k", project="ours")).key
    reasons = ["A worker is about to take it.", "The jobs ahead of it are about to start."]

    for via in (rest, rpc):
        via.headers["Authorization"] = f"Bearer {key}"
        queue, workers = via.call("get_queue"), via.call("list_workers")["workers"]
        assert (queue["length"], queue["total_length"], queue["positions"]) == (2, 7, [1, 7])
        told = [(job["id"], job["waiting_reason"]) for job in queue["jobs"]]
        assert told == [(ours[1], reasons[0]), (ours[0], reasons[1])]
        usage = {w["name"]: (w["status"], w["slots_in_use"], w["cpus_in_use"]) for w in workers}
        assert usage == {"a test": ("ready", 2, 3), "lost": ("silent", 0, 0)}
        assert not any(job.id in str([queue, workers]) for job in theirs)

        totals = [
            via.call("list_jobs", page_size=1, **query)["total"]
            for query in ({"count": True}, {"count": True, "project": "theirs"}, {})
        ]
        assert totals == [2, 0, None]

    monkeypatch.setenv("RLYARD_API_KEY", key)
    table = output_of("workers", url=api.url)
    assert re.search(r"a test +ready +\d{4}-.* 2 of 3 +3 of 4 +0 of 8 GB ", table)
    assert re.search(r"a test .*\(2 of other projects\)", table)
    assert re.search(r"lost +silent", table)
    assert reasons[1] in output_of("show", ours[0], url=api.url)


def test_a_resumed_job_has_no_stop_reason_and_keeps_the_rest_of_its_summary(via, store):
    submit(store)
    summary = {"stop_reason": "seconds", "warnings": [{"code": "c", "message": "m"}]}
    job = finish(store, claim(store), summary=summary)
    assert via.call("get_job", job_id=job.id)["summary"].items() >= summary.items()
    resumed = via.call("resume_job", job_id=job.id, total_steps=10)["summary"]
    assert (resumed["stop_reason"], resumed["warnings"]) == (None, summary["warnings"])


def test_studies_are_counted_as_they_are_filtered(via):
    job = {"algorithm": "a2c", "env": "CartPole-v1"}
    for project in "aab":
        made = via.call("create_study", spec={"job": job | {"project": project}, "seeds": 1})
    via.call("cancel_study", study_id=made["id"])
    totals = [
        via.call("list_studies", page_size=1, count=True, **query)["total"]
        for query in ({}, {"project": "a"}, {"state": ["cancelled"]})
    ]
    assert totals == [3, 2, 1]
