"""Methods that show the workers and what waits for them."""

from pydantic import BaseModel

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.v1 import training_pb2 as pb


def list_workers(call: Call, _request: pb.ListWorkersRequest) -> BaseModel:
    return call.use.operations.workers()


def get_queue(call: Call, _request: pb.GetQueueRequest) -> BaseModel:
    return call.use.operations.queue()
