"""Small ONNX policies made by hand, and a job that has them, with no torch and no worker."""

import json
from concurrent.futures import ThreadPoolExecutor

from onnx import TensorProto, helper

from processes import wait_for
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_store.results import checkpoints, exports
from rlyard_store.results.checkpoints import Saved
from rlyard_store.scheduling import roster
from rows import WORKER, claim, submit, transact


def leaf(kind, name, shape, dtype, **bounds):
    return {"type": kind, "name": name, "shape": shape, "dtype": dtype, **bounds}


def onnx_file(observation, action, inputs, nodes, outputs, **sizes):
    def declare(tensors):
        return [
            helper.make_tensor_value_info(name, getattr(TensorProto, kind), ["batch", *shape])
            for name, (kind, shape) in tensors.items()
        ]

    graph = helper.make_graph(nodes, "policy", declare(inputs), declare(outputs))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    about = {"format": "rlyard.onnx", "version": 1, "observation": observation, "action": action}
    sizes = {"state_size": 0, "mask_size": 0, "noise_size": 0} | sizes
    helper.set_model_props(model, {"rlyard": json.dumps(about | sizes)})
    return model.SerializeToString()


def echo(shape=(2,), dtype="float32", kind="FLOAT"):
    """Acts what it observes."""
    spaces = (leaf("Box", name, list(shape), dtype) for name in ("observation", "action"))
    node = helper.make_node("Identity", ["observation"], ["action"])
    return onnx_file(*spaces, {"observation": (kind, shape)}, [node], {"action": (kind, shape)})


class Bench:
    """A job with checkpoints, and a worker that exists only as a row."""

    def __init__(self, store, folder):
        self.store, self._file = store, folder / "file"
        submit(store)
        self.job = claim(store)
        self.path = f"/v1/jobs/{self.job.id}"
        self.save(1)

    def upload(self, name, content):
        self._file.write_bytes(content)
        return self.store.objects.upload(self._file, f"jobs/{self.job.id}/{name}")

    def save(self, step, keep=1):
        files = dict.fromkeys((POLICY_FILE, STATE_FILE), self.upload(f"{step}/policy", b""))
        new = Saved(f"ckpt_{step}", step, 1, None, files)
        self.store.objects.delete(transact(self.store, checkpoints.add, self.job, new, keep))

    def take_request(self, worker=WORKER):
        return wait_for(lambda: transact(self.store, exports.claim, worker, []))

    def export(self, content, checkpoint="ckpt_1"):
        transact(self.store, exports.request, checkpoint, True)
        request = self.take_request()
        made = {True: self.upload(f"{request.id}.onnx", content)}
        transact(self.store, exports.finish, request.id, made)

    def answer(self, call, outcome, meanwhile=lambda: None):
        transact(self.store, roster.check_in, WORKER, 600)
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(call)
            request = self.take_request()
            meanwhile()
            if isinstance(outcome, bytes):
                outcome = {True: self.upload(f"{request.id}.onnx", outcome)}
            assert transact(self.store, exports.finish, request.id, outcome)
            return asked.result()
