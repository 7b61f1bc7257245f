"""Names are resolved by a fake that knows only loopback, so no test can reach anything else."""

import json
import ssl
import threading
from functools import partial
from ipaddress import ip_address

import httpx
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

import rlyard
from answers import problem
from commands import output_of
from fake_peers import Peer
from processes import wait_for
from publishing import publish
from records import finish
from rlyard_api.background.webhooks import courier, sender
from rlyard_api.server import ApiServer
from rlyard_api.service.webhooks.targets import Targets
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.keys import KeyRequest
from rlyard_schemas.records.webhooks import WebhookRequest
from rlyard_store import keys
from rlyard_store.integrations import deliveries, webhooks
from rlyard_store.scheduling import transitions
from rlyard_store.settings import SetupError, load_settings
from rows import claim, submit, transact

pytestmark = pytest.mark.slow

ALLOWED = {"webhook_allow": "127.0.0.1", "webhook_retry_seconds": "0, 0"}
on_both = pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)


@pytest.fixture
def limits():
    return ALLOWED


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    names = {"hooks.test": ["127.0.0.1"], "other.test": ["127.0.0.1"], "127.0.0.1": ["127.0.0.1"]}
    monkeypatch.setattr(sender, "resolve", lambda host: list(map(ip_address, names[host])))
    monkeypatch.setattr(courier, "PERIOD_SECONDS", 0.05)
    return names


@pytest.fixture
def receiver():
    with Peer() as peer:
        peer.url = f"http://hooks.test:{peer.port}/in?a=b"
        yield peer


def register(store, url):
    return transact(store, webhooks.create, WebhookRequest(url=url))


def settled(client, hook, count=1):
    def history():
        found = list(client.webhooks.deliveries(hook.id, page_size=2))
        return len(found) == count and all(each.state != "pending" for each in found) and found

    return wait_for(history)


@on_both
def test_a_jobs_events_arrive_signed(idle_client, store, receiver):
    hook = idle_client.webhooks.create(receiver.url)
    submit(store, name="é\u2028!", labels={"a": "b"})
    error = {"code": "crashed", "message": "Oh.", "traceback": "private"}
    job = finish(store, claim(store), JobState.FAILED, error=error)
    history = settled(idle_client, hook, 3)

    messages = [Webhook(hook.secret).verify(got.body, got.headers) for got in receiver.received]
    assert [message["type"] for message in messages] == ["job.queued", "job.running", "job.failed"]
    data = messages[-1]["data"]
    assert (data["id"], data["name"], data["labels"]) == (job.id, "é\u2028!", {"a": "b"})
    assert data["error"] == {"code": "crashed", "message": "Oh."}
    last = receiver.received[-1]
    assert (last.path, last.headers["host"]) == ("/in?a=b", f"hooks.test:{receiver.port}")
    assert (history[0].id, history[0].attempts[0].status) == (last.headers["webhook-id"], 204)
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(last.body.replace(b"Oh", b"No"), last.headers)


def test_publishing_and_moving_an_alias_are_announced(idle_client, store, receiver, api):
    hook = idle_client.webhooks.create(receiver.url, project="default")
    with httpx.Client(base_url=api.url, trust_env=False, timeout=60) as http:
        for project in ("other", "default", "default"):
            publish(store, http, project=project)
    for version in (1, 2, 2):
        idle_client.policies.promote("toy", "live", version, project="default")
    idle_client.policies.rollback("toy", "live", project="default")
    sent = [each.message for each in reversed(settled(idle_client, hook, 5))]
    assert [(each.type, each.data["id"], each.data["version"]) for each in sent] == [
        *(("policy.published", f"toy@{version}", version) for version in (1, 2)),
        *(("policy.alias_moved", "toy@live", version) for version in (1, 2, 1)),
    ]
    assert (sent[-1].data["from_version"], sent[-1].data["rollback"]) == (2, True)


def test_a_webhook_gets_only_its_events_and_project(idle_client, store, receiver):
    events = ["Study.Cancelled", "job.paused"]
    hook = idle_client.webhooks.create(receiver.url, events=events, project="ours")
    spec = {"algorithm": "a2c", "env": "X"}
    idle_client.submit(spec).pause()
    job = idle_client.submit(spec, project="ours").pause()
    study = idle_client.submit_study(job=spec | {"project": "ours"}).cancel()
    got = [(each.message.type, each.message.data["id"]) for each in settled(idle_client, hook, 2)]
    assert got == [("study.cancelled", study.id), ("job.paused", job.id)]


@on_both
def test_a_message_stands_or_falls_with_its_event_and_outlasts_the_service(store, receiver):
    hook, job = register(store, receiver.url), submit(store)
    with store.database.write() as connection:
        transitions.change_state(connection, job, JobState.CANCELLED, "Never mind.")
        connection.rollback()
    row = transact(store, webhooks.get, hook.id, None)
    assert transact(store, deliveries.take, row, 0.2)  # By a process that then died.
    with ApiServer(store, "127.0.0.1", 0) as api:
        assert settled(rlyard.Client(api.url), hook)[0].message.type == "job.queued"
    assert len(receiver.received) == 1


def test_a_failure_is_retried_under_one_id_until_the_pauses_run_out(idle_client, store, receiver):
    answers = iter([(500, {}, b""), None, (429, {}, b""), (410, {}, b""), (200, {}, b"")])
    receiver.answer = lambda _: next(answers)
    hook = idle_client.webhooks.create(receiver.url)
    submit(store)
    [failed] = settled(idle_client, hook)
    assert (failed.state, [each.status for each in failed.attempts]) == ("failed", [500, None, 429])
    assert list(idle_client.webhooks.deliveries(hook.id, state="delivered")) == []

    for state, attempts in (("failed", 4), ("delivered", 5)):  # 410 asks for no retry.
        idle_client.webhooks.resend(hook.id, failed.id)
        [again] = settled(idle_client, hook)
        assert (again.state, len(again.attempts)) == (state, attempts)
    assert len({(got.headers["webhook-id"], got.body) for got in receiver.received}) == 1


@pytest.mark.parametrize("limits", [ALLOWED | {"webhook_retry_seconds": "0, 1000"}])
def test_the_pauses_grow_and_old_history_goes(idle_client, store, receiver):
    receiver.answer = lambda _: (503, {}, b"")
    hook = idle_client.webhooks.create(receiver.url)
    job = submit(store)
    [waiting] = wait_for(
        lambda: [each for each in idle_client.webhooks.deliveries(hook.id) if each.attempts[1:]]
    )
    assert 1000 <= (waiting.next_attempt_at - waiting.attempts[1].time).total_seconds() < 1260

    receiver.answer = lambda _: (200, {}, b"")
    finish(store, job, JobState.CANCELLED)
    wait_for(lambda: list(idle_client.webhooks.deliveries(hook.id, state="delivered")))
    transact(store, deliveries.forget_older_than, -1)
    assert list(idle_client.webhooks.deliveries(hook.id)) == [waiting]


def test_a_receiver_that_hangs_holds_up_no_other(idle_client, store, receiver, monkeypatch):
    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 600)
    released = threading.Event()
    with Peer(lambda _: released.wait() and None) as stuck:
        slow = idle_client.webhooks.create(stuck.url)
        quick = idle_client.webhooks.create(receiver.url)
        submit(store)
        wait_for(lambda: stuck.received)
        submit(store)
        settled(idle_client, quick, 2)
        assert len(stuck.received) == 1

        monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 0.05)
        stuck.answer = lambda _: threading.Event().wait(60) and None
        released.set()
        assert settled(idle_client, slow, 2)[0].attempts[-1].error == "No answer in 0.05 s."


@on_both
def test_two_replicas_send_each_message_once(idle_client, store, receiver):
    with ApiServer(store, "127.0.0.1", 0):
        hook = idle_client.webhooks.create(receiver.url)
        ids = [submit(store).id for _ in range(12)]
        wait_for(lambda: len(receiver.received) >= 12)
        settled(idle_client, hook, 12)
    assert sorted(json.loads(got.body)["data"]["id"] for got in receiver.received) == sorted(ids)


def test_a_short_lived_service_sends_its_last_events(store, receiver, monkeypatch):
    monkeypatch.setattr(courier, "PERIOD_SECONDS", 600)
    monkeypatch.setattr(courier, "_LAST_ROUND_SECONDS", 60)
    register(store, receiver.url)
    with ApiServer(store, "127.0.0.1", 0):
        submit(store)
    assert len(receiver.received) == 1


@pytest.mark.parametrize("limits", [ALLOWED | {"webhook_allow": "127.0.0.2"}])
def test_the_address_is_checked_at_each_connection(idle_client, store, receiver, dns):
    dns["hooks.test"] = ["127.0.0.2"]  # Allowed, but the receiver is not there.
    hook = idle_client.webhooks.create(receiver.url)
    submit(store)
    [first] = settled(idle_client, hook)
    assert "not public" not in first.attempts[0].error

    for dns["hooks.test"] in (["127.0.0.2", "127.0.0.1"], ["::ffff:127.0.0.1"], ["127.0.0.1"]):
        idle_client.webhooks.resend(hook.id, first.id)
        [again] = settled(idle_client, hook)
    assert again.attempts[-1].error.startswith("hooks.test is at 127.0.0.1, which is not public")
    assert receiver.received == []


@pytest.mark.parametrize("limits", [ALLOWED | {"webhook_allow": "Hooks.Test"}])
def test_no_redirect_or_proxy_is_followed(idle_client, store, receiver, dns, monkeypatch):
    dns["hooks.test"] = ["127.0.0.2", "127.0.0.1"]  # The second is tried when the first is shut.
    with Peer() as elsewhere:
        monkeypatch.setenv("ALL_PROXY", elsewhere.url)
        monkeypatch.setenv("NO_PROXY", "")
        receiver.answer = lambda _: (307, {"location": elsewhere.url}, b"")
        hook = idle_client.webhooks.create(receiver.url)
        submit(store)
        assert "Redirects are not followed" in settled(idle_client, hook)[0].attempts[0].error
        assert elsewhere.received == []


def test_a_certificate_must_be_for_the_urls_name(idle_client, store, certificate, monkeypatch):
    trusting = ssl.create_default_context(cafile=certificate[0])
    monkeypatch.setattr(sender, "_authorities", lambda: trusting)
    (serving := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
    with Peer(tls=serving) as peer:
        right = idle_client.webhooks.create(f"https://hooks.test:{peer.port}")
        wrong = idle_client.webhooks.create(f"https://other.test:{peer.port}")
        submit(store)
        assert settled(idle_client, right)[0].state == "delivered"
        assert "Hostname mismatch" in settled(idle_client, wrong)[0].attempts[0].error


def test_which_addresses_are_public():
    """This only classifies them. Nothing is resolved or connected to."""
    private = """
        127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 192.0.0.100
        198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::10.0.0.1
        ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1
    """.split()  # noqa: SIM905
    public = ["1.2.3.4", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4", "2600::1"]

    def permitted(*allowed):
        return [a for a in private + public if Targets(allowed).permits("h", ip_address(a))]

    assert permitted() == public
    assert permitted("10.1.0.0/16", "fd00::/8", "other") == ["10.1.2.3", "fd00::1", *public]


@pytest.mark.parametrize("limits", [{}])
def test_a_bad_webhook_is_refused_with_its_cause(http):
    for body, words in [
        ({"url": "http://127.0.0.1:9"}, "RLYARD_WEBHOOK_ALLOW"),
        ({"url": "http://LocalHost./"}, "RLYARD_WEBHOOK_ALLOW"),
        ({"url": "http://[::1]"}, "RLYARD_WEBHOOK_ALLOW"),
        ({"url": "hooks.test/in"}, "http or https URL"),
        ({"url": "ftp://hooks.test"}, "http or https URL"),
        ({"url": "http://hooks.test:99999"}, "http or https URL"),
        ({"url": "http://me:pass@hooks.test"}, "no user name"),
        ({"url": "http://hooks.test", "events": "job.faild"}, "did you mean job.failed?"),
    ]:
        refusal = problem(http.post("/v1/webhooks", json=body), 422, "invalid_request")
        assert words in refusal["detail"]
    assert http.get("/v1/webhooks").json() == {"webhooks": []}


def test_a_bad_allow_list_stops_the_service(monkeypatch):
    monkeypatch.setenv("RLYARD_WEBHOOK_ALLOW", "10.0.0.0/8, http://hooks.test")
    with pytest.raises(SetupError, match=r"RLYARD_WEBHOOK_ALLOW must list.*http://hooks\.test"):
        load_settings()


def test_a_projects_admin_has_only_its_own_webhooks(api, store, receiver):
    theirs = register(store, receiver.url)
    key = transact(store, keys.create, KeyRequest(name="k", scopes=["admin"], project="ours")).key
    hooks = rlyard.Client(api.url, api_key=key).webhooks
    ours = hooks.create(receiver.url)
    listed = httpx.get(
        f"{api.url}/v1/webhooks", headers={"Authorization": f"Bearer {key}"}, trust_env=False
    )
    assert [(each.id, each.project) for each in hooks.list()] == [(ours.id, "ours")]
    assert ours.secret not in listed.text
    with pytest.raises(rlyard.AccessError):
        hooks.create(receiver.url, project="theirs")
    for call in (hooks.delete, lambda hook_id: next(hooks.deliveries(hook_id))):
        with pytest.raises(rlyard.NotFoundError):
            call(theirs.id)


def test_the_commands(api, idle_client, store, receiver):
    run = partial(output_of, "webhooks", url=api.url)
    secret = run("create", receiver.url, "--event", "job.queued, job.failed").strip()
    [hook], job = idle_client.webhooks.list(), submit(store)
    settled(idle_client, hook)
    assert Webhook(secret).verify(receiver.received[0].body, receiver.received[0].headers)
    assert run("deliveries", hook.id).split()[-4:] == ["job.queued", job.id, "delivered", "1"]
    run("delete", hook.id)
    assert json.loads(run("list", "--json")) == {"webhooks": []}
