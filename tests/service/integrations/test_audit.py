"""The audit log, and `created_by`."""

import io
import json
import zipfile
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest

import rlyard
from commands import output_of, run_here
from protocols import METHODS, RefusedError, openapi_document
from publishing import adder, exporting, policy_file
from rlyard_api.service.access import OWNER, Caller
from rlyard_api.service.gate import Gate
from rlyard_api.service.registry.aliases import Aliases
from rlyard_api.service.studies import Studies
from rlyard_schemas.records.audit import Action, ActorType, AuditQuery
from rlyard_schemas.records.keys import KeyRequest, Scope
from rlyard_schemas.records.policies import HistoryQuery, MoveRequest, ProjectQuery
from rlyard_store import audit, jobs, keys
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.tables.audit import audit_entries
from rows import claim, transact

SECRET = "not-for-the-log"
SPEC = {"algorithm": "a2c", "env": {"id": "CartPole-v1", "variables": {"TOKEN": SECRET}}}
CHANCE = {"env": SPEC["env"], "policies": {"chance": "random"}}
CHANGE_NOTHING = {"read_draft", "act", "act_by_name"}  # They use POST only for its body.

on_both_databases = pytest.mark.parametrize("variables", [None, "deployed"], indirect=True)


def make_key(store, name="ci", scopes=("admin",), project=None):
    return transact(store, keys.create, KeyRequest(name=name, scopes=scopes, project=project))


def entries_in(store):
    found = transact(store, audit.newest_first, AuditQuery(), limit=1000, before=None)
    return list(map(audit.present, found))


def zipped():
    with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
        archive.writestr("a.py", "x = 1")
    return body.getvalue()


class Walk:
    """Makes changes with one key, and checks that each leaves exactly its own entry."""

    def __init__(self, store, via, rest):
        self.store, self.via, self.rest = store, via, rest
        self.done = set()
        self.use(make_key(store, project="robots"))

    def use(self, key):
        self.key = key
        self.via.headers = self.rest.headers = {"Authorization": f"Bearer {key.key}"}

    def call(self, operation, **fields):
        return (self.via if operation in METHODS else self.rest).call(operation, **fields)

    def change(self, action, operation, target=None, *, repeatable=False, **fields):
        """Unless it is `repeatable`, a second try must be a replay, a no-op or refused."""
        before, call = entries_in(self.store), partial(self.call, operation, **fields)
        is_upload = operation == "upload_policy"
        answer = exporting(self.store, call, adder(0)) if is_upload else call()
        if not repeatable:
            with suppress(RefusedError):
                call()
        entry, *older = entries_in(self.store)
        assert older == before, operation
        assert (entry.action, entry.target) == (action, target or answer["id"])
        who = entry.actor_type, entry.actor, entry.key_id, entry.project
        assert who == ("key", "ci", self.key.id, "robots")
        self.done.add("publish_policy" if is_upload else operation)
        return answer

    def work(self, kind, spec, *verbs):
        made = self.change(f"{kind}.submit", f"create_{kind}", spec=spec, idempotency_key="k")
        assert made["created_by"] == "ci"
        for job_id in made.get("job_ids", ()):
            assert self.call("get_job", job_id=job_id)["created_by"] == "ci"
        self.call(f"validate_{kind}", spec=spec)
        this = {f"{kind}_id": made["id"]}
        if kind == "job":
            self.change("job.edit", "update_job", name="renamed", **this)
        for verb in (*verbs, "cancel", "delete"):
            self.change(f"{kind}.{verb}", f"{verb}_{kind}", made["id"], **this)

    def policies(self):
        for number in (1, 2):
            upload = {"name": "toy", "data": policy_file(number), "idempotency_key": str(number)}
            version = self.change("version.publish", "upload_policy", "toy", **upload)
            assert version["created_by"] == "ci"
            self.change("alias.move", "move_alias", "toy", name="toy", alias="a", version=number)
        assert self.call("list_policies")["policies"][0]["created_by"] == "ci"
        self.change("alias.rollback", "roll_back_alias", "toy", name="toy", alias="a")
        self.change("alias.delete", "delete_alias", "toy", name="toy", alias="a")
        self.change("version.delete", "delete_policy_version", "toy", reference="toy@2")

    def hook(self):
        url = f"http://hooks.test/{SECRET}?token={SECRET}"
        return self.change("webhook.create", "create_webhook", url=url, repeatable=True)

    def unhook(self, hook):
        this = {"target": hook["id"], "webhook_id": hook["id"]}
        sent = self.call("list_deliveries", webhook_id=hook["id"])["deliveries"][0]["id"]
        self.change("webhook.resend", "resend_delivery", delivery_id=sent, repeatable=True, **this)
        self.change("webhook.delete", "delete_webhook", **this)


@pytest.mark.parametrize(
    ("via", "variables"), [("rest", None), ("rpc", None), ("rest", "deployed")], indirect=True
)
def test_every_route_that_changes_something_leaves_one_entry(store, via, rest):
    walk = Walk(store, via, rest)
    hook = walk.hook()
    walk.work("job", SPEC, "pause", "resume")
    walk.unhook(hook)
    walk.work("study", {"job": SPEC, "seeds": 2})
    walk.work("evaluation", CHANCE)
    walk.policies()
    walk.change("bundle.upload", "create_bundle", data=zipped())
    key = walk.change("key.create", "create_key", name="other", repeatable=True)
    walk.change("key.revoke", "revoke_key", key_id=key["id"])
    walk.use(make_key(store))
    walk.change("project.update", "set_project", "robots", name="robots", weight=2)
    walk.change("project.update", "edit_project", "robots", name="robots", weight=3)

    paths = openapi_document()["paths"].values()
    changing = {op["operationId"] for path in paths for verb, op in path.items() if verb != "get"}
    assert walk.done == changing - CHANGE_NOTHING, "record each change, and add its route above"
    log = json.dumps(rest.call("list_audit_entries"), default=str)
    assert [each for each in (SECRET, hook["secret"], key["key"]) if each in log] == []


def test_a_change_whose_entry_cannot_be_written_is_not_made(store, api, monkeypatch):
    def fail(*_):
        raise DatabaseUnavailableError("it has gone")

    with rlyard.Client(api.url, retries=0) as client:
        job = client.submit(SPEC)
        monkeypatch.setattr(audit, "record", fail)
        for change in (partial(client.submit, SPEC), job.cancel, job.delete):
            with pytest.raises(rlyard.UnavailableError):
                change()
        assert [(each.id, each.state) for each in client.jobs()] == [(job.id, "queued")]


def test_asking_a_running_job_twice_to_pause_is_one_change(store, rest):
    job = rest.call("create_job", spec=SPEC)
    claim(store)
    for _ in range(2):
        assert rest.call("pause_job", job_id=job["id"])["state"] == "running"
    assert [entry.action for entry in entries_in(store)] == ["job.pause", "job.submit"]


def test_an_entry_says_how_its_change_came(store, rest):
    upload = partial(rest.call, "upload_policy", name="toy", data=policy_file())
    assert exporting(store, upload, adder(0))["created_by"] is None
    output_of("keys", "create", "first", "--home", store.settings.home)
    imitator = Caller(frozenset({Scope.WRITE}), key_id="key_1", key_name="service")
    study = Studies(store, imitator).submit(json.dumps({"job": {"env": "X"}, "seeds": 1}))
    assert transact(store, jobs.get, study.job_ids[0]).created_by == "service"
    person = Caller(frozenset({Scope.WRITE}), subject="user-7")
    Aliases(store, person).move("toy", "live", MoveRequest(version=1, force=True), ProjectQuery())
    assert Aliases(store, OWNER).history("toy", HistoryQuery()).moves[0].key_name == "user-7"
    found = [(entry.actor_type, entry.actor) for entry in entries_in(store)]
    assert found == [("token", "user-7"), ("key", "service"), ("local", None), ("anonymous", None)]


@on_both_databases
def test_an_admin_filters_and_pages_within_its_project(store, api):
    ci, namesake = (audit.Actor(ActorType.KEY, "ci", key_id) for key_id in ("key_1", "key_2"))
    for entry in (
        (ci, Action.JOB_SUBMIT, "job_1", "a"),
        (namesake, Action.JOB_SUBMIT, "job_2", "b"),
        (audit.SERVICE, Action.JOB_DELETE, "job_1", "a"),
        (audit.LOCAL, Action.KEY_CREATE, "key_3", None),
    ):
        transact(store, audit.record, *entry)
    with store.database.write() as connection:  # The second and third fall in the same instant.
        for serial, time in enumerate((10.0006, 20.0006, 20.0006, 30.0006), 1):
            this = audit_entries.c.serial == serial
            connection.execute(audit_entries.update().where(this).values(time=1e9 + time))

    def found(key, **filters):
        with rlyard.Client(api.url, api_key=key.key) as client:
            return [entry.id for entry in client.audit.list(page_size=1, **filters)]

    admin, tied = make_key(store), make_key(store, project="a")
    shown = entries_in(store)[1].time
    for filters, wanted in (
        ({}, [4, 3, 2, 1]),
        ({"project": "a"}, [3, 1]),
        ({"actor": "ci"}, [2, 1]),
        ({"key_id": "key_2"}, [2]),
        ({"actor_type": "service"}, [3]),
        ({"action": "job.submit", "target": "job_1"}, [1]),
        ({"since": shown}, [4, 3, 2]),
        ({"until": shown.astimezone().replace(tzinfo=None)}, [1]),
        ({"since": (shown + timedelta(milliseconds=1)).isoformat()}, [4]),
    ):
        assert found(admin, **filters) == wanted, filters
    assert (found(tied), found(tied, project="b"), found(tied, target="job_2")) == ([3, 1], [], [])
    with pytest.raises(rlyard.AccessError, match="admin"):
        found(make_key(store, scopes=["read", "write", "code"]))


def test_the_command_shows_a_name_as_text_on_one_line(store, api):
    name = "a\x1b[2J\nb\u202e[red]"
    transact(store, audit.record, audit.Actor(ActorType.TOKEN, name), Action.JOB_EDIT, "job_1", "p")
    _, line = output_of("audit", url=api.url).splitlines()
    assert line.split()[2:] == ["token", r"a\x1b[2J\nb\u202e[red]", "job.edit", "job_1", "p"]
    [entry] = json.loads(output_of("audit", "--json", "--project", "p", url=api.url))["entries"]
    assert entry["actor"] == name
    for *options, advice in (
        ("--action", "delete", "job.delete"),
        ("--since", "yesterday", "since"),
        ("--until", "2027", "such as 2026-03-01"),
        ("--since", "2026-02-01", "--until", "2026-01-01", "must not be before since"),
    ):
        result = run_here("audit", *options, url=api.url)
        assert (result.returncode, advice in result.stderr) == (2, True)


def test_the_bootstrap_key_is_the_services_own_change(store):
    for _ in range(2):
        Gate(store).install_bootstrap_key("a-secret-of-some-length")
    assert [(e.action, e.actor_type) for e in entries_in(store)] == [("key.create", "service")]


def test_the_commands_show_who_made_each_thing(store, api, rest):
    key = make_key(store, "maker").key
    rest.headers["Authorization"] = f"Bearer {key}"
    exporting(store, partial(rest.call, "upload_policy", name="toy", data=policy_file()), adder(0))
    for command in (
        ("show", rest.call("create_job", spec=SPEC)["id"]),
        ("studies", "show", rest.call("create_study", spec={"job": SPEC})["id"]),
        ("evaluations", "show", rest.call("create_evaluation", spec=CHANCE)["id"]),
        ("policies", "show", "toy"),
    ):
        shown = output_of(*command, url=api.url, RLYARD_API_KEY=key)
        assert "Created by maker" in " ".join(shown.split())
