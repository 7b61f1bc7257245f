"""Versions, aliases and `/act` by name, with the test in the place of the worker that exports."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save

import rlyard
from answers import problem
from commands import output_of, run_here
from folders import make_folder
from processes import toy_job
from publishing import BYTES, adder, export_next, exporting, policy_file, publish
from records import finish
from rlyard_api.background.sweeper import sweep
from rlyard_api.server import ApiServer
from rlyard_api.service.acting import answering
from rlyard_api.service.registry import aliases
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.errors import Fault
from rlyard_store import jobs
from rlyard_store.bundles import is_visible
from rlyard_store.results import checkpoints, exports
from rlyard_store.scheduling import roster
from rlyard_store.tables.artifacts import bundles
from rows import WORKER, bearer, check_in, transact
from staging import start
from supervising import supervising

TOY = "/v1/policies/toy"
UNEXPORTABLE = Fault(code="export_failed", message="No such operator.")
on_both_databases = pytest.mark.parametrize("variables", [None, "deployed"], indirect=True)


@pytest.fixture
def variables(request):
    return request.getfixturevalue("deployed") if getattr(request, "param", None) else {}


@pytest.fixture
def policies(idle_client):
    return idle_client.policies


def publish_several(store, http, count):
    """Version N adds N to what it observes."""
    for mark in range(1, count + 1):
        assert publish(store, http, mark=mark).json()["version"] == mark


def trained(store, **settings):
    """A finished job with one checkpoint, `ckpt_ID`."""
    job, files = start(store, **settings), {}
    for name in (POLICY_FILE, STATE_FILE):
        (path := store.settings.home / name).parent.mkdir(exist_ok=True)
        path.write_bytes(policy_file(7))
        files[name] = store.objects.upload(path, f"jobs/{job.id}/{name}")
    transact(store, checkpoints.add, job, checkpoints.Saved(f"ckpt_{job.id}", 40, 1, 1.0, files), 1)
    return finish(store, job)


@on_both_databases
def test_a_version_outlives_its_job_and_its_onnx_file_says_where_it_came_from(
    store, idle_client, policies, tmp_path
):
    bundle = idle_client.upload_bundle(make_folder(tmp_path / "code", {"own.py": ""})).id
    env = {"id": "CartPole-v1", "variables": {"SERVER": "hunter2"}}
    job = trained(store, project="plant", bundle=bundle, env=env)
    made = exporting(store, lambda: policies.publish("toy", job.id), adder(1))
    before = policies.download("toy", tmp_path / "before.onnx").read_bytes()

    idle_client.job(job.id).delete()
    transact(store, roster.check_out, WORKER)
    transact(store, lambda connection: connection.execute(bundles.update().values(used_at=0)))
    sweep(store, grace_seconds=-5)

    assert policies.get("toy@1") == made
    assert (made.project, made.job_id, made.step, made.spec) == ("plant", job.id, 40, job.resolved)
    assert (made.spaces.observation["high"], made.spaces.action["high"]) == (None, 1)
    assert len(store.objects.keys("bundles")) == 1
    assert [transact(store, is_visible, bundle, each) for each in ("plant", "b")] == [True, False]
    assert policies.download("toy", tmp_path) == tmp_path / "toy@1.safetensors"
    assert (tmp_path / "toy@1.safetensors").read_bytes() == policy_file(7)
    assert policies.act("toy", [1, 2]).actions == [2, 3]
    assert policies.download("toy", tmp_path, format="onnx").read_bytes() == before
    metadata = {p.key: json.loads(p.value) for p in onnx.load_from_string(before).metadata_props}
    carried = metadata["rlyard.provenance"]
    assert metadata["rlyard"]["state_size"] == 1
    assert (carried["name"], carried["version"], carried["bundle"]) == ("toy", 1, bundle)
    assert (carried["job"], carried["checkpoint"]) == (job.id, made.checkpoint_id)
    assert carried["spec"]["env"]["variables"] == {"SERVER": "[hidden]"}
    assert b"hunter2" not in before


def test_publishing_needs_a_worker_only_for_the_files_that_are_not_made_yet(store, http, policies):
    job = trained(store)
    problem(http.post(f"{TOY}/versions", json={"job": job.id}), 503, "no_worker")
    problem(http.post(f"{TOY}/versions", content=policy_file()), 503, "no_worker")
    assert (list(policies.list()), store.objects.keys("policies")) == ([], [])

    transact(store, exports.request, f"ckpt_{job.id}", True)
    export_next(store, adder(1))
    check_in(store)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(policies.publish, "toy", job.id)
        assert export_next(store, adder(2)).deterministic == [False]
        assert asked.result().version == 1
    acted = [policies.act("toy", [0, 0], deterministic=each).actions for each in (True, False)]
    assert acted == [[1, 1], [2, 2]]


@on_both_databases
def test_a_publish_that_outlasts_the_wait_is_safe_to_repeat(store, http, policies, monkeypatch):
    def post(key, mark=0):
        headers = {"Idempotency-Key": key}
        return http.post(f"{TOY}/versions", content=policy_file(mark), headers=headers)

    monkeypatch.setattr(answering, "_PATIENCE_SECONDS", 0)
    check_in(store)
    for key in ("kept", "kept", "abandoned"):
        problem(post(key), 503, "not_ready")
    assert transact(store, exports.claim, replace(WORKER, only_job="job_other"), []) is None
    export_next(store, adder(0))
    problem(http.get(TOY), 404, "not_found")

    with ThreadPoolExecutor() as pool:
        assert [each.json()["version"] for each in pool.map(post, ["kept"] * 4)] == [1] * 4
    problem(post("kept", mark=1), 422, "idempotency_key_reused")
    assert len(store.objects.keys("policies")) == 4
    sweep(store, grace_seconds=-5)
    assert len(store.objects.keys("policies")) == 3
    assert [each.version for each in policies.versions("toy")] == [1]


@pytest.mark.parametrize("limits", [{"max_policy_bytes": 100_000}])
def test_a_file_that_is_no_sound_policy_is_refused_and_leaves_no_gap(
    store, http, policies, tmp_path
):
    def post(content, **options):
        return http.post(f"{TOY}/versions", content=content, **{"headers": BYTES} | options)

    check_in(store)
    wide = {"observation": {"type": "MultiBinary", "n": 10**9}}
    for content, words in [
        (b"", "is empty"),
        (b"some text", "is not a policy file"),
        (adder(0), "looks like ONNX"),
        (policy_file()[:-1], "is damaged"),
        (policy_file(kind="rlyard.training_state"), "is a checkpoint's training state"),
        (policy_file(env={"id": "X", "flavour": 1}), "env.flavour"),
        (policy_file(spaces={"action": {"type": "Box", "low": 0, "high": 1}}), "is damaged"),
        (policy_file(network={"hidden": [65_536] * 2}), "RLYARD_MAX_NETWORK_WEIGHTS"),
        (policy_file(spaces=wide), "too small for"),
    ]:
        assert words in problem(post(content), 422, "invalid_request")["detail"]
    assert "RLYARD_MAX_POLICY_BYTES" in problem(post(bytes(100_001)), 413, "too_large")["detail"]
    (large := tmp_path / "large").write_bytes(bytes(20_000_000))
    with pytest.raises(rlyard.InvalidRequestError, match="RLYARD_MAX_POLICY_BYTES"):
        policies.upload("toy", large)
    unfit = publish(store, http, outcome=Fault(code="bad_network", message="It is damaged."))
    assert "It is damaged." in problem(unfit, 422, "invalid_request")["detail"]
    assert store.objects.keys("policies") == []
    assert publish(store, http).json()["version"] == 1

    own, writer = policy_file(network={"entry_point": "own:Net"}), bearer(store, "write")
    assert "code scope" in problem(post(own, headers=writer), 403, "forbidden")["detail"]
    problem(post(policy_file(), headers=writer, params={"bundle": "b"}), 403, "forbidden")
    coder = bearer(store, "write", "code")
    problem(post(own, headers=coder, params={"bundle": "absent"}), 422, "invalid_request")


def test_a_body_is_known_by_its_content_whatever_type_it_claims(store, http):
    for claimed in ("application/json", "application/x-www-form-urlencoded", "text/plain"):
        assert publish(store, http, headers={"Content-Type": claimed}).status_code == 201
    as_bytes = http.post(f"{TOY}/versions", content=b'{"job": "job_absent"}', headers=BYTES)
    assert "job_absent" in problem(as_bytes, 404, "not_found")["detail"]
    in_a_form = http.post(f"{TOY}/versions", files={"file": policy_file()})
    assert "--data-binary" in problem(in_a_form, 422, "invalid_request")["detail"]


@on_both_databases
def test_a_lost_onnx_file_is_made_again_and_no_alias_moves_to_it_meanwhile(
    store, http, policies, monkeypatch
):
    def lose(*endings):
        store.objects.delete(k for k in store.objects.keys("policies") if k.endswith(endings))

    def refusal():
        return problem(http.get(f"{TOY}/file?format=onnx"), 410, "damaged")["detail"]

    publish(store, http, mark=1)
    lose("True.onnx")
    problem(http.put(f"{TOY}/aliases/live", json={"version": 1}), 410, "damaged")
    export_next(store, Fault(code="worker_error", message="Its disk is full."))
    assert policies.get("toy").servable
    assert "will make it again" in refusal()
    assert transact(store, exports.claim, WORKER, []) is None

    monkeypatch.setattr(exports, "FAILURE_SECONDS", -1)
    refusal()
    assert export_next(store, adder(5)).subject == "toy@1"
    policies.promote("toy", "live", 1)
    assert policies.act("toy@live", [0, 0]).actions == [5, 5]
    lose("True.onnx", POLICY_FILE)
    assert "from a backup" in refusal()


@on_both_databases
def test_rollbacks_go_further_back_and_numbers_are_never_reused(store, http, policies):
    publish_several(store, http, 4)
    for version in (1, 2, 3, 3):
        policies.promote("toy", "live", version)
    with pytest.raises(
        rlyard.ConflictError, match="is at version 3, and was expected at version 2"
    ):
        policies.promote("toy", "live", 4, expected=2)
    for reference in ("toy@3", "toy@live"):
        problem(http.delete(f"/v1/policies/{reference}"), 409, "wrong_state")
    problem(http.delete(TOY), 422, "invalid_request")
    worded = http.put(f"{TOY}/aliases/live", json={"version": "latest"})
    assert "a version's number" in problem(worded, 422, "invalid_request")["detail"]

    once = {"headers": {"Idempotency-Key": "once"}}
    repeated = [http.post(f"{TOY}/aliases/live/rollback", **once).json() for _ in range(2)]
    assert [(each["version"], each["rollback_version"]) for each in repeated] == [(2, 1)] * 2
    assert policies.promote("toy", "live", 4, note="Try it.").rollback_version == 2
    assert [policies.rollback("toy", "live").version for _ in range(2)] == [2, 1]
    with pytest.raises(rlyard.ConflictError, match="no earlier version"):
        policies.rollback("toy", "live")
    policies.promote("toy", "live", 2)
    policies.delete("toy@1")
    with pytest.raises(rlyard.ConflictError, match="version 1, which has been deleted"):
        policies.rollback("toy", "live")
    [listed] = policies.list(name="TO")
    assert (listed.latest_version, listed.version_count, listed.aliases) == (4, 3, {"live": 2})

    policies.delete_alias("toy", "live")
    moves = list(policies.history("toy", "live", page_size=3))[::-1]
    assert [move.to_version for move in moves] == [1, 2, 3, 2, 4, 2, 1, 2, None]
    assert [move.from_version for move in moves] == [None, 1, 2, 3, 2, 4, 2, 1, 2]
    assert [index for index, move in enumerate(moves) if move.rollback] == [3, 5, 6]
    assert moves[4].reason.endswith("Note: Try it.")
    for version in policies.versions("toy", page_size=2):
        policies.delete(f"toy@{version.version}")
    assert (list(policies.list()), store.objects.keys("policies")) == ([], [])
    assert publish(store, http).json()["version"] == 5


def test_a_move_that_would_break_callers_must_be_forced(store, http, policies):
    publish(store, http)
    policies.promote("toy", "live", 1)
    others = {
        "action.high is 2.0, not 1.0": {"content": policy_file(high=2)},
        "state_size is 128, not 0": {"content": policy_file(network={"recurrent": "lstm"})},
        "frame_stack is 4, not 1": {"content": policy_file(spaces={"stack": 4})},
        'action_masks is "action_masks"': {"content": policy_file(spaces={"masks": "info"})},
        "cannot be served. No such operator.": {"outcome": UNEXPORTABLE},
    }
    for words, options in others.items():
        version = publish(store, http, **options).json()["version"]
        with pytest.raises(rlyard.ConflictError, match=words):
            policies.promote("toy", "live", version)
    assert (policies.get("toy@live").version, policies.get("toy").servable) == (1, False)
    problem(http.post(f"{TOY}/act", json={"observations": [0, 0]}), 409, "export_failed")
    assert http.get(f"{TOY}/file").content == policy_file()

    for version in (1, 2):
        with pytest.raises(rlyard.InvalidRequestError, match="no evaluation eval_absent"):
            policies.promote("toy", "live", version, force=True, evaluation="eval_absent")
    assert "action.high" in policies.promote("toy", "live", 2, force=True).reason
    assert policies.rollback("toy", "live").version == 1
    assert [move.forced for move in policies.history("toy")] == [False, True, False]


def always(action, path):
    """The policy in this file, changed so that it always takes one of its two actions."""
    with safe_open(path, "numpy") as file:
        tensors, metadata = load_file(path), file.metadata()
    [bias] = (name for name in tensors if re.fullmatch(r"actor/head.*bias", name))
    return save(tensors | {bias: 100 * np.eye(2, dtype=np.float32)[action]}, metadata)


@pytest.mark.slow
def test_an_evaluation_guards_a_move_and_stays_as_evidence(
    store, http, idle_client, policies, tmp_path
):
    """Selling earns more, but the job's objective is the least profit."""
    spec = toy_job(total_steps=40) | {"env": {"entry_point": "stalls:Stall", "isolate": False}}
    spec["evaluation"]["objective"] = {"key": "profit", "goal": "min"}
    with supervising(store):
        file = idle_client.submit(spec).wait().download_policy(tmp_path)
    seller, idler = always(1, file), always(0, file)
    for content in (seller, idler):
        publish(store, http, content=content)
    policies.promote("toy", "live", 1)
    with supervising(store):
        pair, env = {"new": "toy@2", "live": "toy@live"}, {"info_metrics": ["profit", "lucky"]}
        played = idle_client.evaluate(policies=pair, env=env, episodes=10).wait()

    with pytest.raises(rlyard.ConflictError, match="its return differs by -2"):
        policies.promote("toy", "live", 2, evaluation=played.id, metric="return", force=True)
    with pytest.raises(rlyard.ConflictError, match=r"of the 10 episodes .* gave info/lucky"):
        policies.promote("toy", "live", 2, evaluation=played, metric="info/lucky", goal="max")
    with pytest.raises(rlyard.InvalidRequestError, match="metric: must be one of"):
        policies.promote("toy", "fresh", 2, evaluation=played, metric="info/absent")
    moved = policies.promote("toy", "live", policies.get("toy"), evaluation=played)
    assert "info/profit no worse" in moved.reason
    assert next(policies.history("toy")).evaluation_id == played.id
    [evidence] = policies.get("toy@2").evaluations
    assert (evidence.id, evidence.policy, evidence.baseline) == (played.id, "new", "live")

    publish(store, http, content=idler)
    publish(store, http, "other", content=idler, project="b")
    with pytest.raises(rlyard.InvalidRequestError, match="must be in the project b"):
        policies.promote("other", "live", 1, evaluation=played)
    played.delete()
    kept = [policies.get(f"toy@{number}").evaluations for number in (1, 2, 3)]
    assert kept == [[], [evidence], [evidence]]
    assert played.id.encode() in policies.download("toy@3", tmp_path / "p.onnx").read_bytes()


def test_a_version_that_is_deleted_as_an_alias_moves_to_it_is_not_called_damaged(
    store, http, monkeypatch
):
    publish_several(store, http, 2)
    require_sound = aliases.require_sound

    def after_a_delete(*arguments):
        assert http.delete(f"{TOY}@1").status_code == 204
        require_sound(*arguments)

    monkeypatch.setattr(aliases, "require_sound", after_a_delete)
    assert http.put(f"{TOY}/aliases/live", json={"version": 1}).status_code == 404


@on_both_databases
def test_moves_deletes_and_publishes_at_once_leave_one_history(store, http, policies):
    publish_several(store, http, 4)

    def move(version):
        return http.put(f"{TOY}/aliases/live", json={"version": version}).status_code

    def upload(mark):
        return http.post("/v1/policies/new/versions", content=policy_file(mark)).json()["version"]

    with ThreadPoolExecutor(32) as pool:
        uploads = pool.map(upload, range(4))
        for _ in range(4):
            export_next(store, adder(0))
        moves = pool.map(move, [1, 2, 3, 4] * 3)
        deletes = pool.map(lambda number: http.delete(f"{TOY}@{number}").status_code, (2, 3, 4))
        more_moves = pool.map(move, [4, 3, 2, 1] * 2)
        assert sorted(uploads) == [1, 2, 3, 4]
        assert {*moves, *more_moves} <= {200, 404}
        assert set(deletes) <= {204, 409}
    history = list(policies.history("toy"))
    assert [move.from_version for move in history] == [m.to_version for m in history[1:]] + [None]
    assert policies.act("toy@live", [0, 0]).actions == [history[0].to_version] * 2


@on_both_databases
def test_each_answer_is_from_the_version_that_it_names_while_the_alias_moves(store, http, policies):
    publish_several(store, http, 2)
    policies.promote("toy", "live", 1)
    transact(store, roster.check_out, WORKER)
    done = threading.Event()

    def call(client):
        answers = [client.policies.act("toy@live", [0, 0])]
        while not done.is_set():
            answers.append(client.policies.act("toy@live", [0, 0]))
        return answers

    with (
        ApiServer(store, "127.0.0.1", 0) as replica,
        rlyard.Client(replica.url, retries=0) as client,
        ThreadPoolExecutor() as pool,
    ):
        callers = [pool.submit(call, client) for _ in range(4)]
        try:
            for version in [2, 1] * 5:
                policies.promote("toy", "live", version)
                assert client.policies.act("toy@live", [0, 0]).version == version
        finally:
            done.set()
        for answer in (answer for caller in callers for answer in caller.result()):
            assert (answer.name, answer.actions) == ("toy", [answer.version] * 2)


def test_a_state_from_another_version_is_dropped_and_a_checkpoint_is_refused(store, http, policies):
    publish_several(store, http, 2)
    states = [policies.act("toy@2", [0, 0], state=[5], state_version=v).state for v in (None, 2, 1)]
    assert states == [[6], [6], [1]]
    refused = http.post(f"{TOY}/act", json={"observations": [0, 0], "checkpoint": "best"})
    assert "as name@3" in problem(refused, 422, "invalid_request")["detail"]
    for reference, status in {"toy@3": 404, "toy@no": 404, "no": 404, "toy@0": 422}.items():
        assert http.get(f"/v1/policies/{reference}").status_code == status


def test_a_key_with_only_the_act_scope_can_do_nothing_else(store, http):
    publish(store, http)
    paths = http.get("/openapi.json").json()["paths"]
    headers, allowed = bearer(store, "act"), set()
    for path, method in ((p, m) for p in paths if p.startswith("/v1") for m in paths[p]):
        filled = "/".join("toy" if "{" in part else part for part in path.split("/"))
        answer = http.request(method, filled, json={"observations": [0, 0]}, headers=headers)
        if answer.status_code != 403:
            allowed.add((path, answer.status_code))
    assert allowed == {("/v1/policies/{reference}/act", 200), ("/v1/caller", 200)}
    assert http.get("/v1/caller", headers=headers).json()["scopes"] == ["act"]


def test_each_project_has_names_of_its_own(store, http):
    def acted(**options):
        return http.post(f"{TOY}/act", json={"observations": [0, 0]}, **options)

    publish(store, http, mark=1, project="a")
    assert publish(store, http, mark=2).json()["project"] == "a"
    assert publish(store, http, "other").json()["project"] == "default"
    assert publish(store, http, mark=3, project="b").json()["version"] == 1
    assert "each of a, b" in problem(acted(), 422, "invalid_request")["detail"]
    problem(http.post(f"{TOY}/versions", content=policy_file()), 422, "invalid_request")
    assert acted(params={"project": "a"}).json()["actions"] == [2, 2]
    for version in (1, 2):
        http.put(f"{TOY}/aliases/live", json={"version": version}, params={"project": "a"})
    assert http.post(f"{TOY}/aliases/live/rollback").json()["project"] == "a"
    assert http.post(f"{TOY}@live/act", json={"observations": [0, 0]}).json()["actions"] == [1, 1]

    job, of_b = trained(store, project="a"), bearer(store, "admin", project="b")
    assert acted(headers=of_b).json()["actions"] == [3, 3]
    assert [p["project"] for p in http.get("/v1/policies", headers=of_b).json()["policies"]] == [
        "b"
    ]
    into_a = {"params": {"project": "a"}, "headers": of_b}
    problem(http.post(f"{TOY}/versions", content=policy_file(), **into_a), 403, "forbidden")
    for answer in (
        acted(**into_a),
        http.put(f"{TOY}/aliases/live", json={"version": 1}, **into_a),
        http.delete("/v1/policies/other@1", headers=of_b),
        http.post(f"{TOY}/versions", json={"job": job.id}, headers=of_b),
    ):
        problem(answer, 404, "not_found")


def test_a_job_starts_from_a_copy_of_the_version_that_its_alias_meant(
    store, http, idle_client, policies, tmp_path
):
    bundle = idle_client.upload_bundle(make_folder(tmp_path / "code", {"own.py": ""})).id
    publish(store, http, project="elsewhere")
    publish(store, http, mark=1, project="default", bundle=bundle)
    publish(store, http, mark=2, project="default")
    policies.promote("toy", "live", 1, project="default")
    spec = {"env": "CartPole-v1", "start_from": {"policy": "toy@live"}}
    job = idle_client.submit(spec, idempotency_key="job")
    study = idle_client.submit_study(job=spec, seeds=2, idempotency_key="study")

    policies.promote("toy", "live", 2, project="default")
    assert idle_client.submit(spec, idempotency_key="job").id == job.id
    assert idle_client.submit_study(job=spec, seeds=2, idempotency_key="study").id == study.id
    assert study.spec["job"]["start_from"] == {"policy": "toy@1"}
    made = list(idle_client.jobs())
    policies.delete("toy@1", project="default")
    assert len(made) == 3
    for each in made:
        origin = transact(store, jobs.get, each.id).origin
        assert (origin["checkpoint"], origin["policy"], each.spec["bundle"]) == (
            None,
            "toy@1",
            bundle,
        )
        [file] = checkpoints.unpack_files(origin["files"]).values()
        assert store.objects.read(file) == policy_file(1)

    with pytest.raises(rlyard.InvalidRequestError, match=r"start_from: .* has no version 1"):
        idle_client.submit(spec, start_from="toy@1")
    publish(store, http, "coded", bundle=bundle)
    spec["start_from"]["policy"] = "coded"
    refused = http.post("/v1/jobs", json=spec, headers=bearer(store, "read", "write"))
    assert "takes on the bundle of coded@1" in problem(refused, 403, "forbidden")["detail"]


def test_the_commands_promote_serve_and_roll_back(store, http, api, tmp_path):
    def cli(*arguments):
        return output_of("policies", *arguments, url=api.url, cwd=tmp_path)

    publish_several(store, http, 2)
    assert cli("promote", "toy@1", "live").startswith("toy@live is version 1.")
    assert json.loads(cli("promote", "toy", "live", "--expected", 1, "--json"))["version"] == 2
    assert json.loads(cli("act", "toy@live", "[[1, 2]]"))["actions"] == [[3, 4]]
    assert "live=2" in cli("list")
    assert cli("rollback", "toy@live", "--note", "[b]Worse").startswith("toy@live is version 1.")
    assert "Note: [b]Worse" in cli("history", "toy@live").splitlines()[1]
    assert "PPO on Toy-v0" in cli("show", "toy@live")
    assert cli("download", "toy@live", "--format", "onnx").strip() == str(tmp_path / "toy@1.onnx")
    refused = run_here("policies", "delete", "toy@1", url=api.url)
    assert (refused.returncode, "under the alias live" in refused.stderr) == (1, True)
    cli("unalias", "toy@live")
    cli("delete", "toy@1")
    assert [row.split()[0] for row in cli("versions", "toy").splitlines()] == ["VERSION", "2"]
