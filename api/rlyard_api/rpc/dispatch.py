"""What happens around every method: its id, the caller's key, its timing and its errors."""

import logging
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from rlyard_api.monitoring.monitor import REQUEST_ID, Monitor, Visit
from rlyard_api.rpc.acting import act, act_by_name
from rlyard_api.rpc.call import Call, Names
from rlyard_api.rpc.messages import fields_for, query_in
from rlyard_api.rpc.methods import Method, method_for
from rlyard_api.rpc.statuses import status_for
from rlyard_api.rpc.v1 import training_pb2
from rlyard_api.service.gate import LOOPBACK_ONLY
from rlyard_api.service.quota import Quota
from rlyard_api.service.refusals import refusal_for
from rlyard_api.service.service import Service
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.home import is_loopback
from rlyard_schemas.records.keys import PROJECT_HEADER

log = logging.getLogger(__name__)

TRAINING = training_pb2.DESCRIPTOR.services_by_name["Training"]

_ACT_THREADS = 256
_ACTING: dict[str, Method] = {"Act": act, "ActByName": act_by_name}
_WAITING_FOR_A_WORKER = {"PublishPolicy"}  # Each holds its thread meanwhile, as a stream does.


def operation_of(method: MethodDescriptor) -> str:
    """`GetJob` is `get_job`, as in `methods` and in the OpenAPI document."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", method.name).lower()


class Dispatcher:
    def __init__(self, service: Service, monitor: Monitor, max_streams: int) -> None:
        self._service, self._monitor = service, monitor
        # A stream holds a thread, so without a limit slow readers could take them all.
        self._streams = Quota.of_streams(max_streams, "RLYARD_MAX_GRPC_STREAMS", retry_after=1)
        # Acting has threads of its own, since it waits for its turn, for an export and for storage.
        self._act_threads = ThreadPoolExecutor(_ACT_THREADS, "grpc-act")

    def handler(self) -> grpc.GenericRpcHandler:
        handlers = {method.name: self._handler_of(method) for method in TRAINING.methods}
        return grpc.method_handlers_generic_handler(TRAINING.full_name, handlers)

    def _handler_of(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
        read = GetMessageClass(method.input_type).FromString
        write = GetMessageClass(method.output_type).SerializeToString
        if method.name in _ACTING:
            handle: Any = partial(self._act, method, _ACTING[method.name])
            handle.experimental_thread_pool = self._act_threads
            return grpc.stream_unary_rpc_method_handler(handle, read, write)
        run = method_for(operation_of(method))
        if method.server_streaming:
            handle = partial(self._stream, method, run)
            return grpc.unary_stream_rpc_method_handler(handle, read, write)
        handle = partial(self._answer, method, run)
        if method.client_streaming:
            return grpc.stream_unary_rpc_method_handler(handle, read, write)
        return grpc.unary_unary_rpc_method_handler(handle, read, write)

    def _answer(
        self, method: MethodDescriptor, run: Method, request: Any, context: grpc.ServicerContext
    ) -> Message:
        with self._call(method, request, context) as (call, visit):
            record, shape = run(call, request), method.output_type
            answer = GetMessageClass(shape)(**fields_for(record, shape))
            visit.answered(operation_of(method), "OK", getattr(record, "id", ""))
            return answer

    def _act(
        self, method: MethodDescriptor, run: Method, requests: Any, context: grpc.ServicerContext
    ) -> Any:
        with self._call(method, requests, context) as (call, visit):
            subject, actions = run(call, requests)
            visit.answered(operation_of(method), "OK", subject)
            return actions

    def _stream(
        self, method: MethodDescriptor, run: Method, request: Any, context: grpc.ServicerContext
    ) -> Iterator[Message]:
        operation = operation_of(method)
        with self._call(method, request, context) as (call, visit):
            for message in run(call, request):
                visit.answered(operation, "OK")
                yield message
            visit.answered(operation, "OK")

    @contextmanager
    def _call(
        self, method: MethodDescriptor, request: Any, context: grpc.ServicerContext
    ) -> Iterator[tuple[Call, Visit]]:
        metadata = {key: str(value) for key, value in context.invocation_metadata()}
        job_id = getattr(request, "job_id", "")
        visit = self._monitor.begin("grpc", metadata.get(REQUEST_ID, ""), job_id)
        is_stream = method.server_streaming or method.client_streaming
        holds_thread = is_stream or method.name in _WAITING_FOR_A_WORKER
        call = None
        try:
            context.send_initial_metadata(((REQUEST_ID, visit.request_id),))
            call = self._enter(metadata, context)
            if method.name != "ActByName":
                call.use.operations.require_more_than_act()
            if isinstance(request, Message):  # A method that reads a stream checks its own.
                query_in(request, Names)
            with self._streams.place() if holds_thread else nullcontext():
                yield call, visit
        except grpc.RpcError:  # The caller left, and gRPC knows.
            visit.answered(operation_of(method), "CANCELLED")
            raise
        except Exception as error:
            if (refusal := refusal_for(error)).code == RefusalCode.INTERNAL:
                log.exception("%s failed.", method.name)
            status = status_for(call.use.caller.explain(refusal) if call else refusal)
            visit.answered(operation_of(method), status.code.name)
            context.abort_with_status(status)

    def _enter(self, metadata: dict[str, str], context: grpc.ServicerContext) -> Call:
        service = self._service
        address = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
        if ("origin" in metadata or not is_loopback(address)) and not service.gate.needs_keys():
            raise RefusalError(RefusalCode.FORBIDDEN, LOOPBACK_ONLY)
        scheme, _, secret = metadata.get("authorization", "").partition(" ")
        project = metadata.get(PROJECT_HEADER.lower(), "").encode()
        use = service.enter(
            secret.strip() if scheme.lower() == "bearer" else None, address, project
        )
        return Call(
            use,
            service.limits,
            service.notifier,
            lambda: service.closing or not context.is_active(),
            context.add_callback,
        )
