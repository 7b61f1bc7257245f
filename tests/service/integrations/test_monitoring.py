"""Prometheus metrics, request ids and structured logs."""

import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from processes import wait_for
from protocols import RefusedError
from records import finish
from rlyard_api.monitoring.logs import JsonFormatter
from rlyard_api.service.jobs import Jobs
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.integrations import census, counters
from rlyard_store.integrations.counters import Counter
from rlyard_store.scheduling import roster
from rlyard_store.tables.jobs import job_events
from rows import WORKER, claim, submit, transact


def scrape(http):
    """From a sample's name and the values of its labels, in the order of their names."""
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    assert all(sample.name.startswith("rlyard_") for sample in samples)
    return {
        (s.name.removeprefix("rlyard_"), *(s.labels[key] for key in sorted(s.labels))): s.value
        for s in samples
    }


@pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)
@pytest.mark.parametrize("limits", [{"lease_seconds": 1}])
def test_the_figures_are_those_of_the_whole_deployment(http, store):
    for device in ("cpu", "cpu", "cpu", "cuda"):
        submit(store, resources={"device": device})
    with store.database.write() as connection:
        connection.execute(job_events.update().values(time=job_events.c.time - 1000))
    transact(store, roster.check_in, WORKER, 600)
    done = finish(store, claim(store))
    claim(store, seconds=600)
    claim(store, seconds=-1)
    wait_for(lambda: scrape(http)["lease_expiries_total",] == 1)

    found = scrape(http)
    assert [found["jobs", state] for state in ("queued", "running", "succeeded")] == [2, 1, 1]
    assert (found["jobs", "paused"], found["workers",], found["database_up",]) == (0, 1, 1)
    assert (found["queue_depth", "cpu"], found["queue_depth", "gpu"]) == (1, 1)
    waits = [found["queue_longest_wait_seconds", device] for device in ("cpu", "gpu")]
    assert waits[0] < 1000 <= waits[1]
    assert (found["worker_slots", "busy"], found["worker_slots", "free"]) == (1, 3)
    buckets = [found["job_wait_seconds_bucket", bound] for bound in ("900.0", "3600.0", "+Inf")]
    assert (buckets, found["job_wait_seconds_sum",] >= 3000) == ([0, 3, 3], True)

    assert http.delete(f"/v1/jobs/{done.id}").is_success
    assert scrape(http)["job_wait_seconds_count",] == 3


@pytest.mark.parametrize("variables", ["deployed"], indirect=True)
def test_counting_never_waits_for_another_transaction(store):
    transact(store, counters.add, Counter.LEASE_EXPIRIES)
    with ThreadPoolExecutor(1) as pool, store.database.write() as connection:
        counters.add(connection, Counter.LEASE_EXPIRIES)
        pool.submit(transact, store, counters.add, Counter.LEASE_EXPIRIES).result(timeout=8)
    assert transact(store, counters.read, Counter.LEASE_EXPIRIES)[""].times == 3


def test_no_request_adds_a_label_of_its_own(http, rpc):
    for n in range(5):
        http.get(f"/v1/jobs/job_{n}")
        http.get(f"/nowhere/{n}")
        http.get(f"/dashboard/{n}.js")
        with suppress(RefusedError):
            rpc.call("get_job", job_id=f"job_{n}")
    timed = {k[1:]: v for k, v in scrape(http).items() if k[0] == "request_duration_seconds_count"}
    assert timed == {
        ("get_job", "http", "404"): 5,
        ("other", "http", "404"): 10,
        ("get_job", "grpc", "NOT_FOUND"): 5,
    }


def test_a_scrape_says_when_the_database_is_down(http, monkeypatch):
    def fail(_):
        raise DatabaseUnavailableError

    monkeypatch.setattr(census, "jobs_by_state", fail)
    assert scrape(http) == {("database_up",): 0}


def test_log_lines_carry_the_ids_of_their_request_and_job(http, rpc, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "rlyard_api")
    caplog.handler.setFormatter(JsonFormatter())
    spec = {"algorithm": "a2c", "env": "X"}
    created = http.post("/v1/jobs", json=spec, headers={"X-Request-Id": 'not "usable"'})
    job_id, made_up = created.json()["id"], created.headers["x-request-id"]
    rpc.headers = {"x-request-id": "second"}
    rpc.call("pause_job", job_id=job_id)
    monkeypatch.setattr(Jobs, "get", lambda *_: 1 / 0)
    crashed = http.get(f"/v1/jobs/{job_id}", headers={"X-Request-Id": "third"})
    assert (crashed.status_code, crashed.headers["x-request-id"]) == (500, "third")

    wait_for(lambda: "ZeroDivisionError" in caplog.text)
    lines = list(map(json.loads, caplog.text.splitlines()))
    assert [(line["request_id"], line["job_id"], line.get("status")) for line in lines] == [
        (made_up, job_id, "201"),
        ("second", job_id, "OK"),
        ("third", job_id, "500"),
        ("third", job_id, None),
    ]
    assert (made_up.isalnum(), "ZeroDivisionError" in lines[-1]["traceback"]) == (True, True)


def test_the_docs_name_every_metric(http):
    http.get("/healthz")
    page = (Path(__file__).parents[3] / "docs" / "monitoring.md").read_text()
    served = re.findall(r"# TYPE (\w+)", http.get("/metrics").text)
    assert set(re.findall(r"^\| `(rlyard_\w+)`", page, re.M)) == {*served, "rlyard_mlflow_backlog"}
