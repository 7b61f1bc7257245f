"""The same scenarios over REST and gRPC."""

import io
import math
import random
import zipfile
from contextlib import closing
from functools import partial
from itertools import count

import pytest

from processes import wait_for
from protocols import METHODS, Grpc, RefusedError, Rest, parameters_of
from publishing import adder, exporting, policy_file
from records import finish, record, save_checkpoint
from rlyard_api.server import ApiServer
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rlyard_store.results import logs
from rlyard_store.scheduling import leases, roster
from rows import WORKER, claim, submit, transact

pytestmark = pytest.mark.slow

SPEC = {"algorithm": "a2c", "env": {"id": "X", "kwargs": {"whole": 8, "real": 8.0}}}
CHANCE = {"env": "CartPole-v1", "policies": {"chance": "random"}}


def refused(via, code, operation, **fields):
    with pytest.raises(RefusedError) as caught:
        via.call(operation, **fields)
    assert caught.value.code == code
    return caught.value


def use_key(via, store, *scopes, project=None):
    made = transact(store, keys.create, KeyRequest(name="k", scopes=scopes, project=project))
    via.headers = {"Authorization": f"Bearer {made.key}"}
    return made


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("shop.py", content)
    return buffer.getvalue()


def refusal_of(via, operation, **given):
    """Call any method, with a sample for whatever it needs and is not given. None if it passes."""
    names = METHODS[operation].input_type.fields_by_name
    samples = {"spec": {}, "observations": [0], "data": zipped(""), "version": 1}
    samples |= dict.fromkeys([*parameters_of(operation, "path"), "baseline", "job"], "absent")
    fields = {k: v for k, v in (samples | given).items() if k in names or f"{k}_json" in names}
    try:
        next(via.watch(**fields)) if operation == "watch_job" else via.call(operation, **fields)
    except RefusedError as refusal:
        return refusal


def upload(via, store, mark, **fields):
    """The next version of `toy`, whose actions are its observations plus `mark`."""
    call = partial(via.call, "upload_policy", name="toy", data=policy_file(mark), **fields)
    return exporting(store, call, adder(mark))


def test_a_job_is_submitted_found_steered_and_deleted(via):
    assert via.call("validate_job", spec=SPEC)["spec"]["algorithm"] == {"name": "a2c"}
    spec = SPEC | {"name": "é <b>", "labels": {"team": "a"}, "seed": 2**32 - 1}
    job = via.call("create_job", spec=spec, idempotency_key="k")
    assert (job["name"], job["state"], job["started_at"]) == ("é <b>", "queued", None)
    assert repr(job["spec"]["env"]["kwargs"]) == "{'whole': 8, 'real': 8.0}"
    assert via.call("create_job", spec=spec, idempotency_key="k") == job
    refused(via, "idempotency_key_reused", "create_job", spec=SPEC, idempotency_key="k")

    other = via.call("create_job", spec=SPEC)
    first = via.call("list_jobs", page_size=1)
    last = via.call("list_jobs", page_size=1, page_token=first["next_page_token"])
    assert first["jobs"] == [other]
    assert last == {"jobs": [job], "next_page_token": None, "total": None}
    queue = {"length": 2, "jobs": [job, other], "positions": [1, 2], "total_length": 2}
    assert via.call("get_queue") == queue | {"evaluations": [], "evaluation_positions": []}

    this = {"job_id": job["id"]}
    assert via.call("pause_job", **this)["state"] == "paused"
    assert len(via.call("list_jobs", state=["paused", "failed"], label=["team=a"])["jobs"]) == 1
    assert via.call("resume_job", total_steps=10**11, **this)["total_steps"] == 10**11
    refused(via, "wrong_state", "resume_job", **this)
    assert via.call("cancel_job", **this)["finished_at"] >= job["created_at"]
    states = [event["state"] for event in via.call("list_events", **this)["events"]]
    assert states == ["queued", "paused", "queued", "cancelled"]
    assert via.call("delete_job", **this) is None
    refused(via, "not_found", "get_job", **this)


def test_an_edit_tells_leaving_from_removing(via, store):
    def edited(**patch):
        found = via.call("update_job", job_id=job.id, **patch)
        return found["name"], found["labels"]

    job = submit(store, name="a", labels={"kept": "1", "gone": "2"})
    assert edited(labels={"gone": None, "blank": ""}) == ("a", {"kept": "1", "blank": ""})
    assert edited(name="b") == edited() == ("b", {"kept": "1", "blank": ""})
    assert edited(name=None) == (None, {"kept": "1", "blank": ""})


def test_an_evaluation_is_submitted_found_cancelled_and_deleted(via):
    assert via.call("validate_evaluation", spec=CHANCE)["spec"]["baseline"] == "chance"
    made = via.call("create_evaluation", spec=CHANCE, idempotency_key="k")
    assert via.call("create_evaluation", spec=CHANCE, idempotency_key="k") == made
    via.call("create_evaluation", spec=CHANCE)
    assert via.call("get_queue")["evaluation_positions"] == [1, 2]

    this = {"evaluation_id": made["id"]}
    assert via.call("cancel_evaluation", **this)["state"] == "cancelled"
    page = via.call("list_evaluations", state=["cancelled"], count=True)
    assert ([each["id"] for each in page["evaluations"]], page["total"]) == ([made["id"]], 1)
    assert via.call("delete_evaluation", **this) is None
    refused(via, "not_found", "get_evaluation", **this)
    refused(via, "not_found", "export_episodes", **this)


def test_versions_are_uploaded_aliased_served_and_deleted(via, store):
    def acted(**fields):
        answer = via.call("act_by_name", reference="toy@live", observations=[0, 1], **fields)
        return answer["version"], answer["actions"], answer["state"]

    first = upload(via, store, 10, idempotency_key="k")
    assert via.call("upload_policy", name="toy", data=policy_file(10), idempotency_key="k") == first
    assert (first["version"], upload(via, store, 20)["version"]) == (1, 2)
    assert via.call("download_policy_version", reference="toy@1") == policy_file(10)
    page = via.call("list_policy_versions", name="toy", page_size=1)
    older = via.call("list_policy_versions", name="toy", page_token=page["next_page_token"])
    assert [each["version"] for each in page["versions"] + older["versions"]] == [2, 1]

    live = {"name": "toy", "alias": "live"}
    via.call("move_alias", version=1, expected=0, **live)
    assert acted(state=[5], state_version=1) == (1, [10, 11], [6])
    refused(via, "wrong_state", "move_alias", version=2, expected=0, **live)
    assert via.call("move_alias", version=2, **live)["rollback_version"] == 1
    assert acted(state=[5], state_version=1) == (2, [20, 21], [1])
    refused(via, "wrong_state", "delete_policy_version", reference="toy@2")
    back = via.call("roll_back_alias", note="Too slow.", idempotency_key="k", **live)
    assert via.call("roll_back_alias", idempotency_key="k", **live) == back
    assert (back["version"], back["reason"].endswith("Too slow.")) == (1, True)
    assert via.call("delete_policy_version", reference="toy@2") is None

    assert upload(via, store, 30, project="other")["project"] == "other"
    assert refused(via, "invalid_request", "delete_alias", **live).pointers == ["/project"]
    assert acted(project="default")[0] == 1
    assert via.call("delete_alias", project="default", **live) is None
    moves = via.call("get_alias_history", project="default", **live)["moves"]
    assert [move["to_version"] for move in moves] == [None, 1, 2, 1]

    use_key(via, store, "act", project="other")
    answer = via.call("act_by_name", reference="toy", observations=[0, 1])
    assert (answer["name"], answer["actions"], answer["checkpoint_id"]) == ("toy", [30, 31], None)
    refused(via, "not_found", "act_by_name", reference="toy", project="default", observations=[0])


def test_bad_input_is_pointed_at(via):
    move = {"name": "a", "alias": "b", "version": 1}
    typo = SPEC | {"algorithm": {"name": "a2c", "lr": 1}}
    for code, pointer, operation, fields in [
        ("invalid_spec", "/algorithm/lr", "create_job", {"spec": typo}),
        ("invalid_spec", "/job/algorithm/lr", "create_study", {"spec": {"job": typo}}),
        ("invalid_request", "/page_size", "list_jobs", {"page_size": 1001}),
        ("invalid_request", "/page_token", "list_jobs", {"page_token": "x"}),
        ("invalid_request", "/job_id", "get_job", {"job_id": "a\0"}),
        ("invalid_request", "/max_points", "get_metrics", {"job_id": "a", "max_points": -1}),
        ("invalid_request", "/total_steps", "resume_job", {"job_id": "a", "total_steps": 0}),
        ("invalid_request", "/observations", "act", {"job_id": "a"}),
        ("invalid_request", "/baseline", "compare_studies", {"study_id": "a"}),
        ("invalid_request", "/name", "update_job", {"job_id": "a", "name": "two\nlines"}),
        ("invalid_spec", "/episodes", "create_evaluation", {"spec": CHANCE | {"episodes": 0}}),
        ("invalid_request", "/job", "publish_policy", {"name": "a"}),
        ("invalid_request", "/observations", "act_by_name", {"reference": "a"}),
        ("invalid_request", "/version", "move_alias", move | {"version": 0}),
        ("invalid_request", "/alias", "move_alias", move | {"alias": "3"}),
        ("invalid_request", "/evaluation", "move_alias", move | {"evaluation": ""}),
    ]:
        assert refused(via, code, operation, **fields).pointers == [pointer]
    assert via.call("list_jobs")["jobs"] == []


def test_every_name_in_a_path_is_checked(via):
    for operation in METHODS:
        for name in parameters_of(operation, "path"):
            refusal = refusal_of(via, operation, **{name: "a\0"})
            assert (refusal.code, refusal.pointers) == ("invalid_request", [f"/{name}"]), operation


def test_results_are_read(via, store):
    submit(store)
    job = claim(store)
    this, policy = {"job_id": job.id}, random.Random(0).randbytes(5_000_000)
    refused(via, "not_found", "download_policy", **this)
    record(store, job, dict.fromkeys(range(1, 1201), 2.0) | {1201: math.nan, 1202: -math.inf})
    transact(store, logs.append, job, [logs.Line(0, text) for text in "abc"])
    checkpoint = save_checkpoint(store, job, 1200, policy)

    series = via.call("get_metrics", names=["m"], after_step=1199, **this)["series"]["m"]
    assert (series["steps"], series["values"]) == ([1200, 1201, 1202], [2, "NaN", "-Infinity"])
    assert via.call("get_metrics", until_step=0, **this)["series"]["m"]["steps"] == []
    assert [sample["step"] for sample in via.call("export_metrics", **this)] == [*range(1, 1203)]
    page = via.call("get_logs", page_size=2, **this)
    rest = via.call("get_logs", after=page["next_after"], **this)
    assert [line["text"] for line in page["lines"] + rest["lines"]] == ["a", "b", "c"]
    assert via.call("list_checkpoints", **this)["checkpoints"][0]["id"] == checkpoint
    assert via.call("download_policy", checkpoint=checkpoint, **this) == policy
    refused(via, "no_worker", "download_policy", format="onnx", **this)
    refused(via, "no_worker", "act", observations=[[0.0]], **this)
    refused(via, "not_found", "download_video", video_id="none", **this)


@pytest.mark.parametrize(
    "limits",
    [
        {
            "max_body_bytes": 1024,
            "max_bundle_bytes": 999,
            "max_act_bytes": 1024,
            "max_policy_bytes": 1024,
            "max_queued_jobs": 1,
        }
    ],
)
def test_limits_hold(via):
    bundle = via.call("create_bundle", data=zipped("x = 1"))
    assert (bundle["files"], bundle["size_bytes"]) == (1, 5)
    refused(via, "too_large", "create_bundle", data=zipped("#" * 1000))
    refused(via, "too_large", "create_job", spec=SPEC | {"name": "x" * 1024})
    refused(via, "too_large", "act", job_id="a", observations=[0] * 1024)
    refused(via, "too_large", "act_by_name", reference="a", observations=[0] * 1024)
    refused(via, "too_large", "upload_policy", name="a", data=bytes(1025))
    refused(via, "too_large", "update_job", job_id="a", name="x" * 1024)
    via.call("create_job", spec=SPEC | {"bundle": bundle["id"]})
    refused(via, "queue_full", "create_job", spec=SPEC)


@pytest.mark.parametrize("limits", [{"max_requests_per_second": 0.01}])
def test_a_caller_past_its_rate_is_told_when_to_come_back(via):
    via.call("list_workers")
    assert 0 < refused(via, "rate_limited", "list_workers").retry_after <= 100


def test_keys_scopes_and_projects_hold_for_every_method(via, store):
    def outcome(operation):
        refusal = refusal_of(via, operation, **theirs)
        return refusal and refusal.code

    job, version = submit(store, project="theirs"), upload(via, store, 0, project="theirs")
    evaluation = via.call("create_evaluation", spec=CHANCE | {"project": "theirs"})
    via.call("move_alias", name="toy", alias="live", version=version["version"])
    theirs = {"job_id": job.id, "job": job.id, "evaluation_id": evaluation["id"]}
    theirs |= {"name": "toy", "alias": "live", "reference": "toy@1", "observations": [0, 0]}
    via.headers = {"Origin": "http://site.test"}
    refused(via, "forbidden", "list_jobs")

    use_key(via, store, "read")
    forbidden = {operation for operation in METHODS if outcome(operation) == "forbidden"}
    changing = ("create", "validate", "cancel", "pause", "resume", "delete", "update")
    changing += ("publish", "upload", "move", "roll_back")
    assert forbidden == {operation for operation in METHODS if operation.startswith(changing)}

    use_key(via, store, "act")
    assert {outcome(name) for name in METHODS if name != "act_by_name"} == {"forbidden"}

    use_key(via, store, "act")
    outcomes = {operation: outcome(operation) for operation in METHODS}
    assert outcomes == dict.fromkeys(METHODS, "forbidden") | {"act_by_name": None}

    key = use_key(via, store, "admin", project="ours")
    of_one = {operation for operation in METHODS if parameters_of(operation, "path")}
    assert {outcome(operation) for operation in of_one - {"upload_policy"}} == {"not_found"}
    refused(via, "forbidden", "upload_policy", name="toy", project="theirs", data=policy_file())

    transact(store, keys.revoke, key.id)
    for headers in (via.headers, {}, {"Authorization": "Bearer guess"}):
        via.headers = headers
        assert {outcome(operation) for operation in METHODS} == {"unauthenticated"}


def run_study(via, store, scores):
    """Play the worker for a study with a seed for each score."""
    study = via.call("create_study", spec={"job": SPEC, "seeds": len(scores)})
    for score in scores:
        job = wait_for(lambda: claim(store))
        record(store, job, {10: 0, 20: score}, "eval/return_mean")
        finish(store, job, step=20, summary={"last_eval_return": score})
    wait_for(lambda: via.call("get_study", study_id=study["id"])["state"] == "succeeded")
    return {"study_id": study["id"]}


def test_a_study_is_run_compared_and_deleted(via, store):
    assert via.call("validate_study", spec={"job": SPEC, "seeds": 3})["jobs_total"] == 3
    this = run_study(via, store, [1.0, 3.0])
    summary = via.call("get_study", **this)["summary"]
    assert (summary["mean"], summary["interval"][0] < 2 < summary["interval"][1]) == (2, True)
    assert via.call("get_study_curve", **this)["mean"][-1] == 2
    assert [run["score"] for run in via.call("list_trials", **this)["trials"][0]["runs"]] == [1, 3]
    comparison = via.call("compare_studies", baseline=this["study_id"], **this)
    assert comparison["probability_of_improvement"] == 0.5

    other = via.call("create_study", spec={"job": SPEC})
    assert via.call("cancel_study", study_id=other["id"])["state"] == "cancelled"
    via.call("delete_study", delete_jobs=True, **this)
    assert [study["id"] for study in via.call("list_studies")["studies"]] == [other["id"]]
    assert via.call("list_jobs", study=this["study_id"])["jobs"] == []


def test_both_protocols_give_the_same_answers(rest, rpc, store):
    """So a field that is added to a record, and not to the .proto, is noticed."""
    study = run_study(rest, store, [1.0, 3.0])
    search = {"job": SPEC, "seeds": 1, "trials": 2, "search": {"algorithm.gamma": [0.5, 0.9]}}
    searching = {"study_id": rest.call("create_study", spec=search)["id"]}
    finish(store, wait_for(lambda: claim(store)), summary={"last_eval_return": 1})
    wait_for(lambda: rest.call("get_study", **searching)["best"])
    rest.call("cancel_study", **searching)
    submit(store, name="a", labels={"b": "c"})
    job = claim(store)
    record(store, job, {1: math.inf})
    transact(store, logs.append, job, [logs.Line(1.25, "é")])
    transact(store, roster.check_in, WORKER, 600)
    save_checkpoint(store, job, 1)
    finish(store, job, JobState.FAILED, error={"code": "crashed", "message": "m", "traceback": "t"})
    submit(store)
    evaluation = rest.call("create_evaluation", spec=CHANCE)
    rest.call("move_alias", name="toy", alias="live", version=upload(rest, store, 1)["version"])

    ids = study | {"job_id": job.id, "evaluation_id": evaluation["id"]}
    ids |= {"name": "toy", "reference": "toy@live"}
    for operation in METHODS:
        if operation.startswith(("get", "list", "compare", "export")):
            fields = {name: ids[name] for name in parameters_of(operation, "path")}
            fields |= {"baseline": study["study_id"]} if operation == "compare_studies" else {}
            assert rpc.call(operation, **fields) == rest.call(operation, **fields), operation
    assert list(rpc.watch(job.id)) == list(rest.watch(job.id))


@pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)
def test_a_reader_that_changes_replica_and_protocol_at_any_point_misses_nothing(rest, rpc, store):
    submit(store)
    job, chance, lines = claim(store), random.Random(0), count()
    points, texts, events, cursor, step = {}, [], [], "", 0

    def work():
        nonlocal job, step
        record(store, job, {step + n: job.attempt for n in range(1, 8)})
        transact(store, logs.append, job, [logs.Line(0, str(next(lines)))])
        step += 7
        if chance.random() < 0.3:
            save_checkpoint(store, job, step - 2)
        if chance.random() < 0.3:
            transact(store, leases.hand_back, job, "Bye.")
            step = (job := claim(store)).step

    def read(reader, most):
        nonlocal points, cursor
        with closing(reader.watch(job.id, cursor)) as updates:
            for _, (kind, cursor, data) in zip(range(most), updates, strict=False):  # noqa: B007
                if kind == "metrics":
                    assert data["step"] > max(points, default=0)
                    points[data["step"]] = data["values"]["m"]
                elif kind == "log":
                    texts.append(data["text"])
                elif kind == "event":
                    events.append(data)
                    if (kept := data["resumed_from_step"]) is not None:
                        points = {s: value for s, value in points.items() if s <= kept}
                else:
                    return

    with (
        ApiServer(store, "127.0.0.1", 0, grpc_ports=[0]) as replica,
        closing(Rest(replica.url)) as other_rest,
        closing(Grpc(replica.grpc_address)) as other_rpc,
    ):
        for _ in range(30):
            work()
            read(chance.choice([rest, rpc, other_rest, other_rpc]), chance.randrange(1, 20))
        finish(store, job)
        read(other_rpc, 10_000)

    stored = rest.call("export_metrics", job_id=job.id)
    assert points == {sample["step"]: sample["values"]["m"] for sample in stored}
    assert len(set(points.values())) > 2
    assert texts == list(map(str, range(30)))
    assert events == rest.call("list_events", job_id=job.id)["events"]


def test_a_reader_that_has_stopped_reading_holds_up_nobody(via, store):
    submit(store)
    job = claim(store)
    transact(store, logs.append, job, [logs.Line(0, "x" * 32_000)] * 625)  # More than buffers hold.
    stalled = via.watch(job.id)
    next(stalled)
    record(store, job, {1: 1})
    assert via.call("cancel_job", job_id=job.id)["state"] == "cancelled"
    whole = [kind for kind, *_ in via.watch(job.id)]
    assert (whole.count("log"), whole.count("metrics"), whole[-1]) == (625, 1, "end")
    assert [kind for kind, *_ in stalled].count("log") == 625


@pytest.mark.parametrize("limits", [{"max_requests_per_second": 0.01}])
def test_a_stream_counts_as_one_request(via, store):
    submit(store)
    job = claim(store)
    record(store, job, dict.fromkeys(range(1, 1100), 0))
    finish(store, job)
    assert list(via.watch(job.id))[-1][0] == "end"
