"""What `/act` takes of the API's memory, whatever it is asked."""

import json
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import psutil
import pytest
from onnx import TensorProto, helper, numpy_helper

from exported import Bench, echo, leaf, onnx_file
from processes import wait_for
from rlyard_api.rest import bodies
from rlyard_api.service.acting import footprint
from rlyard_api.service.acting.footprint import rows_at_once
from rlyard_api.service.acting.messages import ActBody, Answer
from rlyard_api.service.acting.model import Model
from rlyard_schemas.errors import RefusalError
from rlyard_schemas.records.serving import ActRequest

node = helper.make_node
ONE = ("FLOAT", [1])


def constant(name, value):
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def policy(*nodes):
    spaces = (leaf("Box", name, [1], "float32") for name in ("observation", "action"))
    return onnx_file(*spaces, {"observation": ONE}, nodes, {"action": ONE})


def wide(units):
    """Acts what it observes, by way of a tensor that no weight shows the size of."""
    return policy(
        constant("shape", [1, units]),
        node("Expand", ["observation", "shape"], ["hidden"]),
        constant("axis", [1]),
        node("ReduceMax", ["hidden", "axis"], ["action"]),
    )


def remembering(size):
    """Acts what it observes, and adds that to its state."""
    spaces = (leaf("Box", name, [1], "float32") for name in ("observation", "action"))
    state = ("FLOAT", [size])
    nodes = [
        node("Identity", ["observation"], ["action"]),
        node("Add", ["state", "observation"], ["next_state"]),
    ]
    inputs, outputs = {"observation": ONE, "state": state}, {"action": ONE, "next_state": state}
    return onnx_file(*spaces, inputs, nodes, outputs, state_size=size)


@contextmanager
def taking_at_most(megabytes):
    """Of resident memory, since tracemalloc does not see onnxruntime's."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def sample():
        while not done.wait(0.002):
            seen.append(process.memory_info().rss)

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
    assert max(seen) - seen[0] < megabytes * 1e6


def test_a_large_batch_on_a_wide_network_is_answered_in_little_memory():
    model, observations = Model(wide(65_536)), [[n] for n in range(2000)]  # 524 MB at once.
    with taking_at_most(100), Answer() as answer:
        model.act(ActRequest(observations=observations), answer)
        assert json.loads(answer.actions.whole()) == observations


def test_a_large_state_is_never_held_whole():
    model = Model(remembering(2048))
    with taking_at_most(60), Answer() as answer:  # As Python's numbers, it takes 130 MB.
        model.act(ActRequest(observations=[[1]] * 2000), answer)
        assert answer.state.size == 2000 * (2048 * len("1.0,") + 2) + 1


def test_slices_go_by_the_graph_and_are_single_rows_where_it_does_not_tell():
    assert [rows_at_once(wide(units)) for units in (8, 2**16, 2**23)] == [1000, 15, 1]
    same = node("Identity", ["observation"], ["action"])
    assert rows_at_once(policy(same, node("NonZero", ["observation"], ["found"]))) == 1
    result = helper.make_tensor_value_info("inner", TensorProto.FLOAT, [None, 1])
    branch = helper.make_graph([node("Identity", ["observation"], ["inner"])], "", [], [result])
    choice = node("If", ["yes"], ["action"], then_branch=branch, else_branch=branch)
    assert rows_at_once(policy(constant("yes", True), choice)) == 1


def test_text_among_numbers_is_refused_before_it_is_laid_out():
    model, observation = Model(echo((500,))), ["x" * 100_000, *[0] * 499]  # 200 MB as an array.
    tracemalloc.start()
    try:
        with pytest.raises(RefusalError, match="only numbers"), Answer() as answer:
            model.act(ActRequest(observations=observation), answer)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


@pytest.fixture
def bench(store, tmp_path):
    return Bench(store, tmp_path)


def test_large_requests_take_turns_and_a_small_one_passes_them(bench, via, monkeypatch):
    def parse(body):
        if body.content.size > 1000:
            parsing.append(body)
            assert go_on.wait(60)
        return unpatched(body)

    def ask(observations, **fields):
        return via.call("act", job_id=bench.job.id, observations=observations, **fields)

    bench.export(remembering(2))
    ask([0])  # Loads the policy.
    parsing, go_on, unpatched = [], threading.Event(), ActBody.parse
    monkeypatch.setattr(ActBody, "parse", parse)
    for module in ("service.spool", "service.acting.turns", "rest.bodies"):
        monkeypatch.setattr(f"rlyard_api.{module}.IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr("rlyard_api.rpc.acting._LARGE_ANSWER_BYTES", 1000)
    large = [[0.5**60]] * 50
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(ask, large, state=[[0, 1]] * 50) for _ in range(3)]
        wait_for(lambda: parsing)
        assert ask([2]) == {"actions": [2], "state": [2, 2], "checkpoint_id": "ckpt_1"}
        assert len(parsing) == 1
        go_on.set()
        for answer in (each.result() for each in asked):
            assert (answer["actions"], answer["state"]) == (large, [[0.5**60, 1]] * 50)


def test_a_short_body_that_takes_many_slices_waits_among_the_large(bench, via, monkeypatch):
    threads, act = [], Model.act
    monkeypatch.setattr(footprint, "_MOST_ROWS", 2)
    monkeypatch.setattr(
        Model, "act", lambda *given: threads.append(threading.current_thread().name) or act(*given)
    )
    bench.export(remembering(2))
    for observations in ([[0]] * 2, [[0]] * 3):
        assert via.call("act", job_id=bench.job.id, observations=observations)["actions"]
    assert ["large" in name for name in threads] == [False, True]


def test_a_large_answer_that_is_not_read_is_dropped(bench, api, monkeypatch):
    monkeypatch.setattr(bodies, "_STALL_SECONDS", 0.1)
    closed, close = threading.Event(), Answer.__exit__
    monkeypatch.setattr(Answer, "__exit__", lambda *given: closed.set() or close(*given))
    bench.export(remembering(2048))
    route, body = f"{api.url}{bench.path}/act", {"observations": [[0.1]] * 500}  # 20 MB back.
    with httpx.stream("POST", route, json=body, trust_env=False, timeout=60) as response:
        assert closed.wait(60)
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()
