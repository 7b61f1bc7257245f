"""RLYARD_ALLOWED_ENVS: environments that need no `code` scope."""

import pytest

import rlyard
from processes import toy_job
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rlyard_store.settings import SetupError, load_settings
from rows import submit, transact
from supervising import supervising

ALLOWED = ["toy_envs:*", "roads:highway-v0", "sims.battery:Battery", "games:Chess*"]
BATTERY = {"entry_point": "sims.battery:Battery"}


@pytest.fixture
def variables():
    return {}


@pytest.fixture
def limits():
    return {"allowed_envs": ALLOWED}


@pytest.fixture
def writer(store, api):
    key = transact(store, keys.create, KeyRequest(name="writer"))
    with rlyard.Client(api.url, api_key=key.key) as client:
        yield client


def ways_to_use(client, env):
    yield lambda: client.submit(env=env)
    yield lambda: client.submit_study({"job": {"env": env}})
    yield lambda: client.evaluate({"env": env, "policies": {"chance": "random"}})
    choices = {"env": [{"id": "CartPole-v1"}, {"id": env} if isinstance(env, str) else env]}
    yield lambda: client.validate_study({"job": {"env": "CartPole-v1"}, "search": choices})


def assert_refused(client, env, words):
    for use in ways_to_use(client, env):
        with pytest.raises(rlyard.AccessError, match=words):
            use()


def test_what_is_listed_is_allowed(writer):
    ids = ("toy_envs:any/Name-v12", "roads:highway-v0", "sims.battery:Battery", "games:Chess9-v0")
    for env in (*ids, BATTERY, BATTERY | {"kwargs": {"cells": 4}}):
        for use in ways_to_use(writer, env):
            assert use()


def test_no_other_name_is(writer):
    unlisted = ("roads:merge-v0", "games:Go-v0", "sims:Battery", "sims.battery:Battery.load")
    for env in (*unlisted, "toy_envs.inner:A-v0", "toy_envs:os:A-v0", "os:toy_envs:A-v0"):
        assert_refused(writer, env, "RLYARD_ALLOWED_ENVS does not list it")


def test_a_pattern_reaches_no_attribute_of_its_module(writer):
    for name in ("toy_envs:os.system", "toy_envs:Path", "games:Chess"):
        for env in (name, {"entry_point": name}):
            assert_refused(writer, env, "a pattern in RLYARD_ALLOWED_ENVS allows only ids")
    assert_refused(writer, "toy_envs:*", "a pattern in RLYARD_ALLOWED_ENVS allows only ids")


def test_all_else_still_needs_the_scope(writer):
    for more, words in (
        ({"kwargs": {"data": "a/path"}}, "holds text"),
        ({"wrappers": ["sims.battery:Battery"]}, "env.wrappers"),
        ({"variables": {"A": "b"}}, "env.variables"),
    ):
        assert_refused(writer, BATTERY | more, words)
    for more, words in (({"network": BATTERY}, "network"), ({"bundle": "b"}, "bundle")):
        with pytest.raises(rlyard.AccessError, match=words):
            writer.submit(env=BATTERY, **more)
    with pytest.raises(rlyard.AccessError, match="controller"):
        writer.evaluate({"env": BATTERY, "policies": {"rule": BATTERY}})


def test_a_trained_job_can_be_resumed_evaluated_and_started_from(store, writer):
    job = writer.submit(toy_job(total_steps=40, resources={"backend": "eager"}))
    with supervising(store):
        job.wait()
    assert writer.submit(toy_job(start_from=job.id)).state == "queued"
    assert writer.evaluate({"policies": {"it": job.id}}).spec["env"]["id"] == job.spec["env"]["id"]
    assert job.resume(total_steps=80).state == "queued"

    unlisted = writer.job(submit(store, env="roads:merge-v0").id).pause()
    with pytest.raises(rlyard.AccessError, match="RLYARD_ALLOWED_ENVS"):
        unlisted.resume()


def test_an_entry_that_could_never_match_stops_the_service(monkeypatch):
    monkeypatch.setenv("RLYARD_ALLOWED_ENVS", ", ".join(ALLOWED))
    assert load_settings().allowed_envs == ALLOWED
    for entry in ("*", "sims.*:*", "sims.Battery"):
        monkeypatch.setenv("RLYARD_ALLOWED_ENVS", entry)
        with pytest.raises(SetupError, match="RLYARD_ALLOWED_ENVS must list module:name"):
            load_settings()
