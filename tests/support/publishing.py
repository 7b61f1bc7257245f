"""Policy files made by hand, published with the test in the place of the worker that exports."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx import TensorProto, helper
from safetensors.numpy import save

from exported import leaf, onnx_file
from processes import wait_for
from rlyard_schemas.errors import Fault
from rlyard_store.results import exports
from rlyard_store.scheduling import roster
from rows import WORKER, transact

BYTES = {"Content-Type": "application/octet-stream"}


def policy_file(mark=0, *, high=1.0, kind="rlyard.policy", spaces=None, **content):
    """Enough of one for the API. It observes two numbers, and acts two from -1 to `high`."""
    tensors = {"actor/mark": np.float32([mark])}

    def box(name, high):
        ends = {f"spaces/{name}/low": -1, f"spaces/{name}/high": high}
        tensors.update({key: np.full(2, end, np.float32) for key, end in ends.items()})
        return {"type": "Box"} | {key.split("/")[-1]: {"$tensor": key} for key in ends}

    described = {"observation": box("observation", np.inf), "action": box("action", high)}
    content = {
        "algorithm": "ppo",
        "env": {"id": "Toy-v0"},
        "network": {},
        "evaluation": {},
        "seed": 0,
        "spaces": described | {"stack": 1, "masks": None} | (spaces or {}),
        **content,
    }
    return save(tensors, {"rlyard": json.dumps({"format": kind, "version": 3, "content": content})})


def adder(mark):
    """Acts what it observes plus `mark`. Its state counts the steps since it started afresh."""

    def constant(name, value):
        tensor = helper.make_tensor(name, TensorProto.FLOAT, [], [value])
        return helper.make_node("Constant", [], [name], value=tensor)

    nodes = [
        *(constant("mark", mark), constant("one", 1)),
        helper.make_node("Add", ["observation", "mark"], ["action"]),
        helper.make_node("Add", ["state", "one"], ["next_state"]),
    ]
    pair, one = ("FLOAT", [2]), ("FLOAT", [1])
    spaces = (leaf("Box", name, [2], "float32") for name in ("observation", "action"))
    inputs, outputs = {"observation": pair, "state": one}, {"action": pair, "next_state": one}
    return onnx_file(*spaces, inputs, nodes, outputs, state_size=1)


def export_next(store, outcome):
    """Carry out the next request. `outcome` is a Fault, or the ONNX file's content."""
    request = wait_for(lambda: transact(store, exports.claim, WORKER, []))
    if not isinstance(outcome, Fault):
        (path := store.settings.home / request.id).parent.mkdir(exist_ok=True)
        path.write_bytes(outcome)
        keys = {each: f"{request.prefix}/{each}.onnx" for each in request.deterministic}
        outcome = {each: store.objects.upload(path, key) for each, key in keys.items()}
    assert transact(store, exports.finish, request.id, outcome)
    return request


def exporting(store, call, outcome):
    """What `call` gives, once its request has been carried out."""
    transact(store, roster.check_in, WORKER, 600)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(call)
        export_next(store, outcome)
        return asked.result()


def publish(store, http, name="toy", mark=0, *, outcome=None, content=None, headers=(), **params):
    """Upload a version whose actions are its observations plus `mark`. Returns the response."""
    options = {"content": content or policy_file(mark), "headers": BYTES | dict(headers)}

    def post():
        return http.post(f"/v1/policies/{name}/versions", params=params, **options)

    return exporting(store, post, outcome or adder(mark))
