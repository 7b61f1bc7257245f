"""`/act` and the ONNX download, with the test in the place of the worker that exports."""

import json
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto, helper

import rlyard
from answers import problem
from exported import Bench, echo, leaf, onnx_file
from rlyard_api.background.sweeper import sweep
from rlyard_api.server import ApiServer
from rlyard_api.service.acting import answering
from rlyard_api.service.acting.cache import ModelCache
from rlyard_api.service.acting.messages import Answer
from rlyard_api.service.acting.model import Model
from rlyard_schemas.errors import Fault, RefusalError
from rlyard_schemas.records.serving import ActRequest
from rlyard_store.objects import StoredFile
from rlyard_store.results import exports
from rlyard_store.scheduling import roster
from rows import WORKER, transact

embedded_only = pytest.mark.parametrize("variables", [{}])


def act(model, **fields):
    with Answer() as answer:
        model.act(ActRequest(**fields), answer)
        return json.loads(answer.actions.whole()), json.loads(answer.state.whole() or "null")


@pytest.fixture(scope="module")
def elaborate():
    """Acts its stock, its day and its masks. Its state sums the stock, and starts afresh at 0."""
    stock, day = leaf("Box", "stock", [2], "float32"), leaf("Discrete", "day", [], "int64")
    parts = {"stock": stock, "when": {"type": "Tuple", "spaces": [day | {"low": 1, "high": 7}]}}
    acts = [stock | {"name": "a"}, day | {"name": "b"}, leaf("MultiBinary", "c", [2], "int8")]
    nodes = [
        helper.make_node("Identity", ["stock"], ["a"]),
        helper.make_node("Identity", ["day"], ["b"]),
        helper.make_node("Cast", ["action_masks"], ["c"], to=TensorProto.INT8),
        helper.make_node("Constant", [], ["axis"], value_ints=[1]),
        helper.make_node("Unsqueeze", ["episode_start", "axis"], ["fresh"]),
        helper.make_node("Add", ["state", "stock"], ["sum"]),
        helper.make_node("Where", ["fresh", "stock", "sum"], ["next_state"]),
    ]
    pair = ("FLOAT", [2])
    inputs = {"stock": pair, "day": ("INT64", []), "state": pair}
    inputs |= {"episode_start": ("BOOL", []), "action_masks": ("BOOL", [2])}
    outputs = {"a": pair, "b": ("INT64", []), "c": ("INT8", [2]), "next_state": pair}
    trees = {"type": "Dict", "spaces": parts}, {"type": "Tuple", "spaces": acts}
    masks = {"mask_size": 2, "mask_input": "action_masks", "choices": [2]}
    return Model(onnx_file(*trees, inputs, nodes, outputs, state_size=2, **masks))


GOOD = {"stock": [1, 2.5], "when": [3]}


def test_nested_spaces_state_and_masks_reach_the_policy(elaborate):
    request = {
        "observations": [GOOD, {"when": [7.0], "stock": [4, 5]}],
        "state": [[10, 10], [20, 20]],
        "episode_start": [False, 1],
        "action_masks": [[True, False], [0, 1]],
    }
    assert act(elaborate, **request) == (
        [[[1, 2.5], 3, [1, 0]], [[4, 5], 7, [0, 1]]],
        [[11, 12.5], [4, 5]],
    )
    alone = act(elaborate, observations=GOOD)
    assert alone == ([[1, 2.5], 3, [1, 1]], [1, 2.5])
    for state in (alone[1], [alone[1]]):  # `predict` gives the second.
        assert act(elaborate, observations=GOOD, state=state)[1] == [2, 5]


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"stock": [1, 2, 3]}, "/observations/1/stock", "must have shape [2], not [3]"),
        ({"stock": 1}, "/observations/1/stock", "must have shape [2], not []"),
        ({"stock": [1, [2]]}, "/observations/1/stock", "shape [2], but its lists differ"),
        ({"stock": [1, "2"]}, "/observations/1/stock", "only numbers"),
        ({"stock": [1, {}]}, "/observations/1/stock", "only numbers"),
        ({"stock": [1, None]}, "/observations/1/stock", "only numbers"),
        ({"stock": [1, 10**400]}, "/observations/1/stock", "only numbers that fit"),
        ({"stock": [1, float("nan")]}, "/observations/1/stock/1", "finite float32, not NaN"),
        ({"stock": [1e39, 1]}, "/observations/1/stock/0", "finite float32, not 1e+39"),
        ({"when": [8]}, "/observations/1/when/0", "whole number from 1 to 7, not 8"),
        ({"when": [1.5]}, "/observations/1/when/0", "whole number from 1 to 7, not 1.5"),
        ({"when": 1}, "/observations/1/when", "list of 1 parts"),
        ({"a/b": 1}, "/observations/1/a~1b", "stock: float32 of shape [2]"),
    ],
)
def test_a_wrong_observation_is_pointed_at(elaborate, fields, pointer, words):
    with pytest.raises(RefusalError) as caught:
        act(elaborate, observations=[GOOD, GOOD | fields])
    [error] = caught.value.errors
    assert (error.pointer, words in error.detail) == (pointer, True), error


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"observations": []}, "observations: must hold 1 to 10,000, not 0"),
        ({"observations": [GOOD] * 10_001}, "not 10,001"),
        ({"observations": [{"when": [1]}]}, "observations.0.stock: is required: float32 of shape"),
        ({"observations": [[1, 2]]}, "observations.0: must be an object"),
        ({"state": [[0, 0]] * 2}, "state: must be a list with one item for each of 1 "),
        ({"state": [[0]]}, r"state.0: must have shape \[2\]"),
        ({"episode_start": [2]}, "episode_start.0: must be a whole number from 0 to 1"),
        ({"action_masks": [[0, 0]]}, "action_masks.0: must allow at least one"),
        ({"observations": [GOOD | {"stock": [3e38, 0]}], "state": [[3e38, 0]]}, "overflows"),
    ],
)
def test_the_rest_of_a_request_is_checked_too(elaborate, fields, words):
    with pytest.raises(RefusalError, match=words):
        act(elaborate, **{"observations": [GOOD]} | fields)


def test_slices_give_the_same_answer_and_point_at_the_same_row(elaborate, monkeypatch):
    request = {
        "observations": [{"stock": [n, 1], "when": [n + 1]} for n in range(7)],
        "state": [[n, n] for n in range(7)],
        "episode_start": [n == 4 for n in range(7)],
        "action_masks": [[1, n % 2] for n in range(7)],
    }
    whole = act(elaborate, **request)
    monkeypatch.setattr(elaborate, "_rows_at_once", 3)
    assert act(elaborate, **request) == whole
    request["action_masks"][5] = [0, 0]
    with pytest.raises(RefusalError, match=r"action_masks\.5: must allow"):
        act(elaborate, **request)


def test_masks_in_the_observation_must_allow_something_of_each_choice():
    name, stacked = "observation.action_mask", ("INT8", [2, 5])
    seen = {"type": "Dict", "spaces": {"action_mask": leaf("Box", name, [2, 5], "int8")}}
    graph = {name: stacked}, [helper.make_node("Identity", [name], ["action"])], {"action": stacked}
    action = leaf("Box", "action", [2, 5], "int8")
    model = Model(onnx_file(seen, action, *graph, mask_input=name, choices=[2, 3]))
    good, bad = ({"action_mask": [[0] * 5, [first, 0, 0, 1, 0]]} for first in (1, 0))
    assert act(model, observations=good)[0] == good["action_mask"]
    with pytest.raises(RefusalError, match=r"observations\.1\.action_mask: must allow .* choice 0"):
        act(model, observations=[good, bad])
    with pytest.raises(RefusalError, match="the observation's action_mask holds them"):
        act(model, observations=good, action_masks=[1] * 5)


def test_the_cache_holds_the_policies_used_last_within_its_limit():
    cache, reads = ModelCache(max_bytes=25_000_000), []
    for name in "abacba":
        cache.load(StoredFile(name, 10_000_000, ""), lambda file: reads.append(file.key) or echo())
    assert "".join(reads) == "abcba"


@pytest.fixture
def bench(store, tmp_path):
    return Bench(store, tmp_path)


def test_an_export_is_made_once_for_all_replicas_and_goes_with_its_checkpoint(bench, http, store):
    route = f"{bench.path}/policy?format=onnx"
    assert "No worker is running" in problem(http.get(route), 503, "no_worker")["detail"]

    first = bench.answer(lambda: http.get(route), echo())
    assert (first.content, first.headers["rlyard-checkpoint"]) == (echo(), "ckpt_1")
    assert first.headers["content-disposition"].endswith('.onnx"')
    transact(store, roster.check_out, WORKER)
    sweep(store, grace_seconds=-5)
    with ApiServer(store, "127.0.0.1", 0) as replica, rlyard.Client(replica.url) as client:
        answer = client.job(bench.job.id).act(np.float32([[1, 2]]))
    assert dict(answer) == {"actions": [[1, 2]], "state": None, "checkpoint_id": "ckpt_1"}

    bench.save(2)
    assert store.objects.keys("jobs") == [f"jobs/{bench.job.id}/2/policy"]
    problem(http.post(f"{bench.path}/act", json={"observations": [1, 2]}), 503, "no_worker")


@embedded_only
def test_a_request_that_waits_is_not_outrun_by_newer_checkpoints(bench, http):
    route = f"{bench.path}/policy?format=onnx&checkpoint=latest"
    answer = bench.answer(lambda: http.get(route), b"one", meanwhile=lambda: bench.save(2, keep=2))
    assert (answer.content, answer.headers["rlyard-checkpoint"]) == (b"one", "ckpt_1")


def test_a_request_passes_to_another_worker_only_when_its_own_is_gone(bench, store):
    other = replace(WORKER, id="worker_2")
    transact(store, roster.check_in, WORKER, 600)
    transact(store, exports.request, "ckpt_1", True)
    assert transact(store, exports.claim, replace(other, only_job="job_other"), []) is None
    request = bench.take_request()
    assert transact(store, exports.claim, other, []) is None
    assert transact(store, exports.claim, WORKER, [request.id]) is None
    transact(store, roster.check_in, WORKER, -1)
    assert bench.take_request(other).id == request.id


@embedded_only
def test_a_failed_export_says_why_and_is_tried_again_later(bench, http, monkeypatch):
    def download():
        return http.get(f"{bench.path}/policy?format=onnx")

    refusals = {
        "bad_network": (409, "export_failed"),
        "worker_error": (503, "unavailable"),
        "unfit_checkpoint": (410, "damaged"),
    }
    for step, (code, refusal) in enumerate(refusals.items(), 2):
        bench.save(step)
        fault = Fault(code=code, message="no such operator")
        for answer in (bench.answer(download, fault), download()):
            assert "no such operator" in problem(answer, *refusal)["detail"]
    monkeypatch.setattr(exports, "FAILURE_SECONDS", -1)
    assert bench.answer(download, echo()).content == echo()


@embedded_only
def test_a_lost_file_is_made_again_and_the_client_outwaits_a_slow_export(
    bench, http, idle_client, store, tmp_path, monkeypatch
):
    def download():
        return idle_client.job(bench.job.id).download_policy(tmp_path / "p.ONNX").read_bytes()

    bench.answer(download, b"first")
    store.objects.delete(key for key in store.objects.keys("jobs") if key.endswith(".onnx"))
    monkeypatch.setattr(answering, "_PATIENCE_SECONDS", 0)
    early = http.get(f"{bench.path}/policy?format=onnx")
    assert (problem(early, 503, "not_ready")["status"], early.headers["retry-after"]) == (503, "1")
    assert bench.answer(download, b"second") == b"second"


@embedded_only
@pytest.mark.parametrize("limits", [{"max_act_bytes": 500_000}])
def test_images_fit_a_request_and_bad_bodies_are_refused(bench, http):
    def post(**options):
        return http.post(f"{bench.path}/act", **options)

    image = np.full((84, 84, 4), 255).tolist()
    model = echo((84, 84, 4), "uint8", "UINT8")
    answer = bench.answer(lambda: post(json={"observations": [image]}), model)
    assert answer.json()["actions"] == [image]

    problem(post(json={"observations": [image] * 5}), 413, "too_large")
    image[1][2][3] = 256
    for options, words in [
        ({"json": {"observations": [image]}}, "observations.0.1.2.3: must be a whole number"),
        ({"json": {"observations": [[1]]}}, "must have shape [84, 84, 4]"),
        ({"json": {"observation": []}}, "did you mean observations?"),
        ({"json": [1]}, "must be an object"),
        ({"content": "[" * 10_000}, "not valid JSON"),
    ]:
        assert words in problem(post(**options), 422, "invalid_request")["detail"]
    problem(post(json={"observations": [], "checkpoint": "other"}), 404, "not_found")
