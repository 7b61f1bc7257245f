"""`Act` and `ActByName` in bounded memory, though gRPC holds each request and answer as a message.

The one request comes as a stream, so that it stays with the caller until we ask for it. Each method
gives what it was asked of, for the log, and its answer.
"""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from rlyard_api.rpc.call import Call, Names
from rlyard_api.rpc.messages import query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.service.acting.messages import ActBody, Answer, check_act_size
from rlyard_api.service.spool import Spool
from rlyard_schemas.records.policies import ProjectQuery
from rlyard_schemas.records.serving import ActRequest, NamedActRequest, Observations

Reply = TypeVar("Reply", pb.Actions, pb.NamedActions)

_LARGE_ANSWER_BYTES = 4 * 2**20
_receiving, _sending_large = threading.Semaphore(4), threading.Semaphore(1)


class _Target(Names, ProjectQuery):
    """Which policy is asked."""


def act(call: Call, requests: Iterator[Message]) -> tuple[str, Message]:
    with _received(call, requests, pb.ActRequest, ActRequest) as (target, body, answer):
        asyncio.run(call.use.policies.act(target.job_id, body, answer, call.must_end))
        return target.job_id, _filled(call, pb.Actions(), answer)


def act_by_name(call: Call, requests: Iterator[Message]) -> tuple[str, Message]:
    serving = call.use.registry.serving
    with _received(call, requests, pb.ActByNameRequest, NamedActRequest) as (target, body, answer):
        asyncio.run(serving.act(target.reference, target, body, answer, call.must_end))
        reply = pb.NamedActions(name=answer.name, version=answer.version)
        return target.reference, _filled(call, reply, answer)


@contextmanager
def _received(
    call: Call, requests: Iterator[Message], shape: type[Message], model: type[Observations]
) -> Iterator[tuple[_Target, ActBody, Answer]]:
    def parse(source: bytes) -> Observations:
        return query_in(shape.FromString(source), model)

    with Spool() as content, Answer() as answer:
        with _receiving:
            target = _keep(call, next(requests, shape()), content)
        yield target, ActBody(content, parse), answer


def _keep(call: Call, request: Message, content: Spool) -> _Target:
    check_act_size(request.ByteSize(), call.limits)
    content.write(request.SerializeToString())
    return query_in(request, _Target)


def _filled(call: Call, reply: Reply, answer: Answer) -> Reply:
    if answer.size > _LARGE_ANSWER_BYTES:
        _sending_large.acquire()
        if not call.at_end(_sending_large.release):  # The call has ended.
            _sending_large.release()
            raise grpc.RpcError
    if answer.checkpoint_id:
        reply.checkpoint_id = answer.checkpoint_id
    reply.actions_json = answer.actions.whole().decode()
    reply.state_json = answer.state.whole().decode()
    return reply
