"""The routes, over real HTTP."""

import json
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urljoin

import pytest

from answers import problem
from processes import wait_for
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import JobState
from rlyard_store.results import logs, metrics
from rlyard_store.scheduling import leases, transitions
from rlyard_store.scheduling.leases import Lease, LeaseLostError
from rows import claim, submit, transact

SPEC = {"algorithm": "a2c", "env": "CartPole-v1"}

on_both_databases = pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)


@pytest.fixture
def variables(request):
    """Embedded, unless what a test checks depends on the database."""
    is_deployed = getattr(request, "param", None) == "deployed"
    return request.getfixturevalue("deployed") if is_deployed else {}


def listed(http, **params):
    return [job["id"] for job in http.get("/v1/jobs", params=params).json()["jobs"]]


@on_both_databases
def test_a_new_job(http):
    created = http.post("/v1/jobs", json=SPEC | {"name": "é <b>", "labels": {"team": "a"}})
    job = created.json()
    assert created.status_code == 201
    assert http.get(created.headers["location"]).json() == job
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", job.pop("created_at"))
    assert job.pop("id").startswith("job_")
    assert job.pop("waiting_reason")
    assert {name: value for name, value in job.items() if value is not None} == {
        "name": "é <b>",
        "project": "default",
        "labels": {"team": "a"},
        "state": "queued",
        "spec": {
            "name": "é <b>",
            "labels": {"team": "a"},
            "algorithm": {"name": "a2c"},
            "env": {"id": "CartPole-v1"},
        },
        "step": 0,
        "attempt": 0,
        "retries": 0,
        "versions": {},
        "summary": {
            "best_eval_return": None,
            "last_eval_return": None,
            "best_objective": None,
            "last_objective": None,
            "random_return": None,
            "choice": None,
            "steps_per_second": None,
            "stop_reason": None,
            "warnings": [],
        },
    }


def test_yaml_is_accepted_whatever_type_curl_claims(http):
    body = "\ufeffalgorithm: SAC\r\nenv: X\r\ntotal_steps: 1e6".encode()
    for claimed in ("application/yaml", "application/x-www-form-urlencoded"):
        spec = http.post("/v1/jobs", content=body, headers={"content-type": claimed}).json()["spec"]
        assert spec == {"algorithm": {"name": "sac"}, "env": {"id": "X"}, "total_steps": 10**6}


def test_a_bad_spec_queues_nothing(http):
    body = problem(http.post("/v1/jobs", json=SPEC | {"totl_steps": 5}), 422, "invalid_spec")
    detail = "is not a setting; did you mean total_steps?"
    assert body["errors"] == [{"pointer": "/totl_steps", "detail": detail}]
    assert listed(http) == []


def test_validate_only_queues_nothing(http):
    answer = http.post("/v1/jobs?validate_only=true", json=SPEC)
    assert (answer.status_code, answer.json()["spec"]["algorithm"]) == (200, {"name": "a2c"})
    problem(http.post("/v1/jobs?validate_only=true", json={}), 422, "invalid_spec")
    problem(http.post("/v1/jobs?validateOnly=true", json=SPEC), 422, "invalid_request")
    assert listed(http) == []


def test_a_large_body_is_refused_with_or_without_a_length(http):
    problem(http.post("/v1/jobs", content=b"#" * 100_000), 413, "too_large")
    problem(http.post("/v1/jobs", content=iter([b"#" * 10_000] * 10)), 413, "too_large")


@on_both_databases
def test_one_idempotency_key_makes_one_job(http):
    def post(spec):
        return http.post("/v1/jobs", json=spec, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(8) as pool:
        [job_id] = {answer.json()["id"] for answer in pool.map(post, [SPEC] * 16)}
    assert post({"env": {"id": "CartPole-v1"}, "algorithm": "A2C"}).json()["id"] == job_id
    problem(post(SPEC | {"seed": 1}), 422, "idempotency_key_reused")
    assert listed(http) == [job_id]
    assert post(SPEC | {"project": "other"}).json()["id"] != job_id


@on_both_databases
def test_pages_skip_and_repeat_nothing_while_jobs_come_and_go(http, store):
    ids = [submit(store).id for _ in range(6)][::-1]
    first = http.get("/v1/jobs?page_size=3").json()
    submit(store)
    http.delete(f"/v1/jobs/{ids[2]}")
    last = http.get("/v1/jobs", params={"page_size": 3, "page_token": first["next_page_token"]})
    assert [job["id"] for job in first["jobs"] + last.json()["jobs"]] == ids
    assert last.json()["next_page_token"] is None


@on_both_databases
def test_filters(http, store):
    a = submit(store, project="p", labels={"team": "x", "note": "1=1' --"}).id
    b = submit(store, labels={"team": "y"}).id
    c = submit(store).id
    http.post(f"/v1/jobs/{c}/cancel")
    assert listed(http, project="p") == [a]
    assert listed(http, label="team=y") == [b]
    assert listed(http, label="team") == [b, a]
    assert listed(http, label=["team", "note=1=1' --"]) == [a]
    assert listed(http, state="cancelled") == [c]
    assert listed(http, state=["queued", "cancelled"], project="default") == [c, b]


def test_a_bad_parameter_is_named(http):
    for path, pointer in [
        ("?page_size=0", "/page_size"),
        ("?page_token=%C3%A9", "/page_token"),
        ("?state=done", "/state"),
        ("?project=%00", "/project"),
        ("/x/metrics?max_points=0", "/max_points"),
        ("/x/metrics?after_step=99999999999999999999", "/after_step"),
        ("/x/policy?format=pickle", "/format"),
    ]:
        body = problem(http.get(f"/v1/jobs{path}"), 422, "invalid_request")
        assert [error["pointer"] for error in body["errors"]] == [pointer]


def test_every_job_route_knows_an_unknown_job(http):
    paths = http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if "{job_id}" in path for method in paths[path]]
    assert len(routes) >= 12
    for method, path in routes:
        sent = {"observations": [0]} if path.endswith("/act") else None
        answer = http.request(method, path.format(job_id="nope", video_id="x"), json=sent)
        body = problem(answer, 404, "not_found")
        assert body["detail"] == "There is no job nope."


def test_unknown_routes_and_methods_are_problems_too(http):
    problem(http.get("/v2/jobs"), 404, "not_found")
    problem(http.put("/v1/jobs"), 405, "method_not_allowed")


@on_both_databases
def test_steering_a_job_that_has_not_started(http, store):
    path = f"/v1/jobs/{submit(store).id}"
    problem(http.post(f"{path}/resume"), 409, "wrong_state")
    assert http.post(f"{path}/pause").json()["state"] == "paused"
    assert claim(store) is None
    problem(http.post(f"{path}/resume", json={"steps": 9}), 422, "invalid_request")
    assert http.post(f"{path}/resume", json={"total_steps": 9}).json()["total_steps"] == 9
    assert [http.post(f"{path}/cancel").json()["state"] for _ in range(2)] == ["cancelled"] * 2
    problem(http.post(f"{path}/pause"), 409, "wrong_state")
    problem(http.get(f"{path}/policy"), 404, "not_found")
    states = [event["state"] for event in http.get(f"{path}/events").json()["events"]]
    assert states == ["queued", "paused", "queued", "cancelled"]
    assert http.delete(path).status_code == 204
    problem(http.get(path), 404, "not_found")


def test_a_running_job_cannot_be_deleted(http, store):
    submit(store)
    problem(http.delete(f"/v1/jobs/{claim(store).id}"), 409, "wrong_state")


def record(store, job, points):
    samples = [Sample(step=step, time=1.5, values={"m": value}) for step, value in points.items()]
    transact(store, metrics.append, job, samples)


@on_both_databases
def test_non_finite_metrics_travel_as_strict_json(http, idle_client, store):
    job = submit(store)
    record(store, job, {1: math.nan, 2: math.inf, 3: -math.inf, 4: 0.1})
    body = json.loads(http.get(f"/v1/jobs/{job.id}/metrics").text, parse_constant=pytest.fail)
    assert body["series"]["m"]["values"] == ["NaN", "Infinity", "-Infinity", 0.1]
    assert str(idle_client.job(job.id).metrics("m").series["m"].values) == "[nan, inf, -inf, 0.1]"


def test_csv_has_every_raw_point(http, store):
    job = submit(store)
    record(store, job, {1: math.nan} | {step: step / 3 for step in range(2, 2501)})
    lines = http.get(f"/v1/jobs/{job.id}/metrics.csv").text.splitlines()
    assert lines[:2] == ["step,time,name,value", "1,1.5,m,NaN"]
    assert lines[2:] == [f"{step},1.5,m,{step / 3}" for step in range(2, 2501)]


def test_a_long_log_comes_in_pages(http, idle_client, store):
    job = submit(store)
    transact(store, logs.append, job, [logs.Line(0, str(n)) for n in range(2100)])
    assert len(http.get(f"/v1/jobs/{job.id}/logs").json()["lines"]) == 1000
    assert [line.text for line in idle_client.job(job.id).logs()] == [str(n) for n in range(2100)]


def stream(http, job, cursor=None):
    headers = {"Last-Event-ID": cursor} if cursor else {}
    with http.stream("GET", f"/v1/jobs/{job.id}/stream", headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        fields = {}
        for line in response.iter_lines():
            if line:
                name, _, fields[name] = line.partition(": ")
            elif "data" in fields:
                yield fields["event"], fields["id"], json.loads(fields.pop("data"))


def test_the_stream_resumes_from_any_message_with_no_gap_or_repeat(http, store):
    submit(store)
    job = claim(store)
    record(store, job, dict.fromkeys(range(1199), 0))
    transact(store, logs.append, job, [logs.Line(0, "a\n\ndata: b"), logs.Line(0, "c")])
    transact(store, transitions.change_state, job, JobState.SUCCEEDED, "Done.")

    whole = list(stream(http, job))
    assert [kind for kind, *_ in whole] == ["event"] * 3 + ["log"] * 2 + ["metrics"] * 1199 + [
        "end"
    ]
    for index in (0, 3, 4, 700, 1203):
        assert list(stream(http, job, whole[index][1])) == whole[index + 1 :]


@on_both_databases
def test_the_stream_follows_a_job_and_tells_when_points_are_replaced(http, store):
    submit(store)
    job = claim(store)
    record(store, job, {1: 1, 2: 1})
    messages = stream(http, job)

    def next_of(kind, **wanted):
        return next(b for k, _, b in messages if k == kind and wanted.items() <= b.items())

    next_of("metrics", step=2)
    transact(store, leases.hand_back, job, "Bye.")
    job = claim(store)
    record(store, job, {1: 7})
    assert next_of("event", attempt=2)["resumed_from_step"] == 0
    assert next_of("metrics") == {"step": 1, "time": 1.5, "values": {"m": 7}}
    http.post(f"/v1/jobs/{job.id}/cancel")
    assert next_of("end")["state"] == "cancelled"
    assert list(messages) == []


@pytest.mark.parametrize("limits", [{"lease_seconds": 1}])
def test_the_api_takes_back_a_job_whose_lease_has_expired(http, store):
    submit(store)
    job = claim(store, seconds=-1)
    wait_for(lambda: listed(http, state="queued") == [job.id])
    assert http.get(f"/v1/jobs/{job.id}").json()["retries"] == 1


def test_a_web_page_cannot_drive_the_service(http, api):
    for headers in ({"Host": "evil.example"}, {"Origin": "http://evil.example"}):
        problem(http.post("/v1/jobs", json=SPEC, headers=headers), 403, "forbidden")
    assert listed(http) == []
    assert http.post("/v1/jobs", json=SPEC, headers={"Origin": api.url}).status_code == 201


@on_both_databases
def test_health(http, store):
    assert http.get("/readyz").json() == {"status": "ok"}
    with store.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM alembic_version")
    problem(http.get("/readyz"), 503, "unavailable")
    assert http.get("/healthz").json() == {"status": "ok"}


def test_locations_lead_right_under_any_prefix(http):
    for prefix, kept in [("/a/b/", "/a/b"), ("//evil.example", ""), ("http://evil.example", "")]:
        created = http.post("/v1/jobs", json=SPEC, headers={"X-Forwarded-Prefix": prefix})
        assert created.headers["location"] == f"{kept}/v1/jobs/{created.json()['id']}"
    for path, target in [("/v1/jobs/?name=a%20b", "/v1/jobs?name=a%20b"), ("/docs/", "/docs")]:
        location = http.get(path).headers["location"]
        assert urljoin(f"https://site.test/a{path}", location) == f"https://site.test/a{target}"
        assert http.get(path, follow_redirects=True).status_code == 200


def test_algorithms_come_with_settings_and_presets(idle_client):
    found = {each.name: each for each in idle_client.algorithms()}
    every_space = ["Discrete", "Box", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"]
    assert {name: each.action_spaces for name, each in found.items()} == {
        "a2c": every_space,
        "a3c": every_space,
        "ppo": every_space,
        "sac": ["Discrete", "Box"],
    }
    assert found["sac"].settings["properties"]["tau"]["maximum"] == 1
    assert found["sac"].presets["continuous"]["network"]["hidden"] == [64, 64]


def test_the_openapi_document_is_whole(http):
    response = http.get("/openapi.json")
    schemas = response.json()["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) <= set(schemas)
    assert schemas["JobSpec"]["required"] == ["env"]
    assert "default" not in schemas["EnvSpec"]["properties"]["num_envs"]
    assert "HTTPValidationError" not in schemas


@on_both_databases
def test_cancel_racing_finish_has_one_winner(http, store):
    def finish(lease):
        with suppress(LeaseLostError), store.database.write() as connection:
            job = leases.fence(connection, lease)
            return transitions.change_state(connection, job, JobState.SUCCEEDED, "Done.")

    with ThreadPoolExecutor(1) as pool:
        for delay in range(30):
            path = f"/v1/jobs/{submit(store).id}"
            job = claim(store)
            cancel = pool.submit(http.post, f"{path}/cancel")
            time.sleep(delay / 2000)  # Sweeps the finish across the cancel.
            winner, status = ("succeeded", 409) if finish(Lease(job.id, 1)) else ("cancelled", 200)
            assert cancel.result().status_code == status
            states = [event["state"] for event in http.get(f"{path}/events").json()["events"]]
            assert states == ["queued", "running", winner]
