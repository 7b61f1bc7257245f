"""Keys, scopes, projects and limits."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

import rlyard
from answers import problem
from commands import output_of, run_here
from rlyard_api.server import ApiServer
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys, tables
from rlyard_store.scheduling import roster
from rlyard_store.settings import SetupError
from rlyard_store.store import Store
from rows import WORKER, bearer, claim, submit, transact

SPEC = {"algorithm": "a2c", "env": "CartPole-v1"}


@pytest.fixture
def variables(request):
    """Embedded, unless a test's outcome rests on the database."""
    return request.getfixturevalue("deployed") if getattr(request, "param", None) else {}


on_both_databases = pytest.mark.parametrize("variables", [None, "deployed"], indirect=True)


def routes(http, job_id):
    paths = http.get("/openapi.json").json()["paths"]
    found = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert len(found) >= 19
    ids = defaultdict(lambda: "absent", job_id=job_id)
    return [(method, path.format_map(ids)) for method, path in found]


def try_route(http, method, path, **options):
    """With whatever the route needs in order to get as far as its check of the caller."""
    last = path.rpartition("/")[2]
    bodies = {
        "keys": {"name": "k"},
        "webhooks": {"url": "http://127.0.0.1/"},
        "act": {"observations": [0]},
    }
    body = {"weight": 1} if path.startswith("/v1/projects/") else bodies.get(last)
    params = {"baseline": "absent"} if last == "comparison" else None
    return http.request(method, path, json=body, params=params, **options)


def scope_for(method, path):
    if path.startswith(("/v1/keys", "/v1/webhooks", "/v1/audit")):
        return "admin"
    if path.startswith("/v1/projects") and method != "get":
        return "admin"
    if path == "/v1/bundles":
        return "code"
    return "read" if method == "get" or path.endswith("/act") else "write"


@on_both_databases
def test_after_the_first_key_every_call_needs_one_for_good(http, api, idle_client, store):
    job = submit(store)
    made = idle_client.keys.create("first", scopes=["admin"])
    for method, path in routes(http, job.id):
        answer = http.request(method, path)
        problem(answer, 401, "unauthenticated")
        assert answer.headers["www-authenticate"] == "Bearer"
    for path in ("/healthz", "/readyz", "/docs", "/metrics"):
        assert http.get(path).status_code == 200

    admin = rlyard.Client(api.url, api_key=made.key)
    assert admin.job(job.id).state == "queued"
    admin.keys.revoke(made.id)
    with ApiServer(store, "127.0.0.1", 0) as restarted:
        for key, words in (
            (made.key, "revoked"),
            ("rly_guess", "not known"),
            (None, "needs a key"),
        ):
            with pytest.raises(rlyard.AccessError, match=words):
                rlyard.Client(restarted.url, api_key=key).job(job.id)


def test_a_caller_learns_which_key_it_uses(idle_client, api, store):
    everything = ["read", "write", "code", "admin"]

    def identity(key_id, key_name, **access):
        no_token = dict.fromkeys(("subject", "display_name", "expires_at"))
        return {"key_id": key_id, "key_name": key_name, "projects": [access]} | access | no_token

    anyone = identity(None, None, scopes=everything, project=None)
    assert idle_client.keys.current().model_dump() == anyone
    for given, scopes in {"admin": everything, "code": ["code"]}.items():
        made = transact(store, keys.create, KeyRequest(name="ci", scopes=[given], project="p"))
        with rlyard.Client(api.url, api_key=made.key) as client:
            found = client.keys.current().model_dump()
        assert found == identity(made.id, "ci", scopes=scopes, project="p")


@on_both_databases
def test_a_key_expires_when_it_is_asked_to(api, store):
    admin = rlyard.Client(api.url, bearer(store, "admin")["Authorization"].split()[1])
    day = datetime(datetime.now(UTC).year + 2, 1, 31, tzinfo=UTC)
    for typed in (day, day.date(), f"{day:%F}", f"{day:%F}T02:00+02:00", f"{day:%F} 00:00z"):
        assert admin.keys.create("k", expires_at=typed).expires_at == day
    for typed in ("30d", " 30 Days", "720h", timedelta(days=30)):
        before = datetime.now(UTC) - timedelta(milliseconds=1)
        made = admin.keys.create("k", expires_at=typed)
        assert before <= made.expires_at - timedelta(days=30) <= datetime.now(UTC)
    assert rlyard.Client(api.url, made.key).keys.current().expires_at == made.expires_at
    for typed in ("30", "soon", "0d", "2001-01-01", "9999-12-31T23:59-12:00", "9" * 400 + "y"):
        with pytest.raises(rlyard.InvalidRequestError, match="expires_at: must be"):
            admin.keys.create("k", expires_at=typed)


def test_the_project_header_narrows_a_key_and_never_widens_it(http, store):
    def jobs(key, project):
        return http.get("/v1/jobs", headers=key | {"Rlyard-Project": project})

    job, _ = submit(store, project="é"), submit(store, project="other")
    wide, tied = bearer(store, "read"), bearer(store, "read", project="é")
    for key, project in ((wide, "%C3%A9"), (wide, "é".encode()), (tied, "%C3%A9")):
        assert [each["id"] for each in jobs(key, project).json()["jobs"]] == [job.id]
    for project in ("other", "*"):
        problem(jobs(tied, project), 403, "forbidden")
    for project in ("%FF", "%00", "p" * 201):
        problem(jobs(wide, project), 422, "invalid_request")


@pytest.mark.parametrize("limits", [{"metrics_need_key": True}])
def test_metrics_can_need_a_key_that_reads(http, store):
    assert "has none yet" in problem(http.get("/metrics"), 401, "unauthenticated")["detail"]
    problem(http.get("/metrics", headers=bearer(store, "write")), 403, "forbidden")
    problem(http.get("/metrics"), 401, "unauthenticated")
    assert "rlyard_" in http.get("/metrics", headers=bearer(store, "read", project="p")).text


def test_only_a_hash_is_stored_or_listed(http, store):
    headers = bearer(store, "admin")
    secret = headers["Authorization"].split()[1]
    stored = transact(
        store, lambda connection: connection.execute(tables.operations.api_keys.select()).all()
    )
    assert len(stored) == len(http.get("/v1/keys", headers=headers).json()["keys"]) == 1
    assert secret[4:] not in str(stored) + http.get("/v1/keys", headers=headers).text


@pytest.mark.parametrize("scope", ["read", "write", "code"])
def test_a_scope_opens_its_own_routes_and_no_others(http, store, scope):
    headers = bearer(store, scope)
    for method, path in routes(http, "absent"):
        refused = try_route(http, method, path, headers=headers).status_code == 403
        is_open = scope_for(method, path) == scope or path in ("/v1/algorithms", "/v1/caller")
        assert refused != is_open, (method, path)


@pytest.mark.parametrize(
    "env",
    [
        "some_module:Env-v0",
        {"id": "Ant-v5", "kwargs": {"xml_file": "ant.xml"}},
        {"id": "X", "kwargs": {"a": [1, ["path"]]}},
        {"id": "X", "kwargs": {"a": {"path": 1}}},
        {"id": "X", "variables": {"LD_PRELOAD": "own.so"}},
        {"id": "X", "secrets": "TOKEN"},
    ],
)
def test_choosing_a_module_or_a_path_needs_the_code_scope(http, store, env):
    plain, trusted = bearer(store, "write"), bearer(store, "write", "code")
    refused = problem(
        http.post("/v1/jobs", json=SPEC | {"env": env}, headers=plain), 403, "forbidden"
    )
    assert "code scope, because env." in refused["detail"]
    path = http.post("/v1/jobs", json=SPEC | {"env": env}, headers=trusted).headers["location"]
    assert http.post(f"{path}/cancel", headers=plain).status_code == 200
    problem(http.post(f"{path}/resume", headers=plain), 403, "forbidden")
    numbers = SPEC | {"env": {"id": "X", "kwargs": {"g": [9.8, True, None]}}}
    assert http.post("/v1/jobs", json=numbers, headers=plain).status_code == 201


@on_both_databases
def test_a_key_sees_nothing_of_another_project(http, store):
    theirs = submit(store, project="theirs")
    claim(store)
    transact(store, roster.check_in, WORKER, 60)
    everything = bearer(store, "admin")
    http.headers.update(bearer(store, "admin", project="ours"))

    for method, path in routes(http, theirs.id):
        if theirs.id in path:
            body = problem(try_route(http, method, path), 404, "not_found")
            assert body["detail"] == f"There is no job {theirs.id}."
    ours = http.post("/v1/jobs", json=SPEC).json()
    assert ours["project"] == "ours"
    assert http.get("/v1/jobs").json()["jobs"] == [ours]
    assert http.get("/v1/jobs?project=theirs").json()["jobs"] == []
    problem(http.post("/v1/jobs", json=SPEC | {"project": "theirs"}), 403, "forbidden")
    copy = problem(
        http.post("/v1/jobs", json=SPEC | {"start_from": theirs.id}), 422, "invalid_spec"
    )
    assert "There is no job" in copy["detail"]
    assert http.get("/v1/workers").json()["workers"][0]["job_ids"] == []
    assert http.get("/v1/workers", headers=everything).json()["workers"][0]["job_ids"] == [
        theirs.id
    ]

    for method in ("put", "patch"):
        problem(try_route(http, method, "/v1/projects/ours"), 403, "forbidden")
    assert http.post("/v1/keys", json={"name": "child"}).json()["project"] == "ours"
    problem(http.post("/v1/keys", json={"name": "k", "project": "theirs"}), 403, "forbidden")
    assert {key["project"] for key in http.get("/v1/keys").json()["keys"]} == {"ours"}
    master = http.get("/v1/keys", headers=everything).json()["keys"][0]
    problem(http.delete(f"/v1/keys/{master['id']}"), 404, "not_found")


def test_revoking_a_key_ends_its_stream(http, store):
    job, headers = submit(store), bearer(store, "read")
    with http.stream("GET", f"/v1/jobs/{job.id}/stream", headers=headers) as response:
        transact(store, keys.revoke, transact(store, keys.oldest_first)[0].id)
        assert "event: end" not in response.read().decode()


def test_only_keys_open_the_service_to_other_hosts(http, store):
    with pytest.raises(SetupError, match="loopback only"):
        ApiServer(store, "0.0.0.0", 0)  # Refused before anything is bound.
    headers = bearer(store, "read") | {"Host": "rl.example", "Origin": "https://rl.example"}
    assert http.get("/v1/jobs", headers=headers).status_code == 200


@on_both_databases
def test_the_bootstrap_key_is_an_admin_until_it_is_revoked(store, monkeypatch):
    monkeypatch.setenv("RLYARD_BOOTSTRAP_KEY", secret := "b" * 32)
    booted = Store(type(store.settings)(), store.database, store.objects, store.broker)
    with ApiServer(booted, "127.0.0.1", 0) as first:
        client = rlyard.Client(first.url, api_key=secret)
        client.keys.revoke(client.keys.list()[0].id)
    with (
        ApiServer(booted, "127.0.0.1", 0) as again,
        pytest.raises(rlyard.AccessError, match="revoked"),
    ):
        rlyard.Client(again.url, api_key=secret).keys.list()


def test_keys_are_managed_on_the_servers_own_database(store, monkeypatch):
    def complaint(*arguments):
        result = run_here(*arguments)
        assert result.returncode
        return result.stderr

    monkeypatch.setenv("RLYARD_HOME", str(store.settings.home))
    key = json.loads(output_of("keys", "create", "ci", "--scope", "Read, write", "--json"))
    assert key["scopes"] == ["read", "write"]
    assert "needs a key" in complaint("list")
    monkeypatch.setenv("RLYARD_API_KEY", f" {key['key']}\n")
    output_of("workers")
    assert "did you mean admin?" in complaint("keys", "create", "x", "--scope", "amdin")
    output_of("keys", "revoke", key["id"])
    assert "revoked" in output_of("keys", "list")
    assert "such as 12h" in complaint("keys", "create", "x", "--expires", "soon")
    output_of("keys", "create", "brief", "--expires", "30d")
    assert "expires 2" in output_of("keys", "list")


BIG_SAC = {"algorithm": {"name": "sac", "buffer_size": 2000}, "env": "X"}


@pytest.mark.parametrize(
    ("limits", "spec", "status"),
    [
        ({"max_body_bytes": 1024}, SPEC | {"labels": dict.fromkeys("abcdef", "x" * 200)}, 413),
        ({"max_nesting": 5}, SPEC | {"env": {"id": "X", "kwargs": {"a": [[[[1]]]]}}}, 422),
        ({"max_spec_values": 100}, SPEC | {"env": {"id": "X", "kwargs": {"a": [0] * 100}}}, 422),
        ({"max_network_weights": 5000}, SPEC | {"network": {"hidden": [99, 99]}}, 422),
        ({"max_buffer_size": 1000}, BIG_SAC, 422),
        ({"max_buffer_size": 1000}, {"algorithm": "sac", "env": "X"}, 422),
        (
            {"max_buffer_size": 1000},
            SPEC | {"algorithm": {"name": "a2c", "rollout_steps": 200}},
            422,
        ),
        ({"max_envs": 16}, SPEC | {"algorithm": {"name": "a3c", "actors": 3}}, 422),
    ],
)
def test_a_spec_past_a_limit_is_refused_with_the_limits_name(http, limits, spec, status):
    answer = http.post("/v1/jobs", json=spec)
    assert answer.status_code == status
    assert f"RLYARD_{next(iter(limits)).upper()}" in answer.json()["detail"]
    assert http.post("/v1/jobs", json=SPEC).status_code == 201


@on_both_databases
@pytest.mark.parametrize("limits", [{"max_queued_jobs": 1}])
def test_a_full_queue_refuses_new_jobs_but_not_a_repeat_or_another_project(http, store):
    def post(key, **settings):
        return http.post("/v1/jobs", json=SPEC | settings, headers={"Idempotency-Key": key})

    first = post("a").json()
    problem(post("b"), 429, "queue_full")
    assert post("a").json() == first
    assert post("b", project="other").status_code == 201
    claim(store)
    assert post("b").status_code == 201


@pytest.mark.parametrize("limits", [{"max_requests_per_second": 0.01}])
def test_each_key_has_its_own_rate(http, store):
    first, second = bearer(store, "read"), bearer(store, "read")
    assert http.get("/v1/jobs", headers=first).status_code == 200
    refused = http.get("/v1/jobs", headers=first)
    problem(refused, 429, "rate_limited")
    assert 0 < int(refused.headers["retry-after"]) <= 100
    assert http.get("/v1/jobs", headers=second).status_code == 200
    guesses = [http.get("/v1/jobs", headers={"Authorization": f"Bearer {n}"}) for n in range(2)]
    assert [guess.status_code for guess in guesses] == [401, 429]
