"""What happens around every method: its id, the caller's key, its timing and its errors."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from rlyard_api.monitoring.monitor import REQUEST_ID, Monitor, Visit
from rlyard_api.rpc.messages import fields_for, query_in
from rlyard_api.rpc.methods import Methods, Names
from rlyard_api.rpc.statuses import status_for
from rlyard_api.rpc.v1 import training_pb2
from rlyard_api.service.access import LOOPBACK_ONLY
from rlyard_api.service.refusals import refusal_for
from rlyard_api.service.service import Service
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.home import is_loopback

log = logging.getLogger(__name__)

TRAINING = training_pb2.DESCRIPTOR.services_by_name["Training"]


def operation_of(method: MethodDescriptor) -> str:
    """`GetJob` is `get_job`, as in `Methods` and in the OpenAPI document."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", method.name).lower()


class Dispatcher:
    def __init__(self, service: Service, monitor: Monitor, max_streams: int) -> None:
        self._service, self._monitor = service, monitor
        self._max_streams, self._free_streams = max_streams, threading.Semaphore(max_streams)

    def handler(self) -> grpc.GenericRpcHandler:
        handlers = {method.name: self._handler_of(method) for method in TRAINING.methods}
        return grpc.method_handlers_generic_handler(TRAINING.full_name, handlers)

    def _handler_of(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
        read = GetMessageClass(method.input_type).FromString
        write = GetMessageClass(method.output_type).SerializeToString
        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(partial(self._stream, method), read, write)
        if method.client_streaming:
            return grpc.stream_unary_rpc_method_handler(partial(self._answer, method), read, write)
        return grpc.unary_unary_rpc_method_handler(partial(self._answer, method), read, write)

    def _answer(
        self, method: MethodDescriptor, request: Any, context: grpc.ServicerContext
    ) -> Message:
        with self._call(method, request, context) as (run, visit):
            record, shape = run(request), method.output_type
            answer = GetMessageClass(shape)(**fields_for(record, shape))
            visit.answered(operation_of(method), "OK", getattr(record, "id", ""))
            return answer

    def _stream(
        self, method: MethodDescriptor, request: Any, context: grpc.ServicerContext
    ) -> Iterator[Message]:
        operation = operation_of(method)
        with self._call(method, request, context) as (run, visit):
            for message in run(request):
                visit.answered(operation, "OK")
                yield message
            visit.answered(operation, "OK")

    @contextmanager
    def _call(
        self, method: MethodDescriptor, request: Any, context: grpc.ServicerContext
    ) -> Iterator[tuple[Callable[[Any], Any], Visit]]:
        metadata = {key: str(value) for key, value in context.invocation_metadata()}
        job_id = getattr(request, "job_id", "")
        visit = self._monitor.begin("grpc", metadata.get(REQUEST_ID, ""), job_id)
        is_stream = method.server_streaming or method.client_streaming
        try:
            context.send_initial_metadata(((REQUEST_ID, visit.request_id),))
            methods = self._enter(metadata, context)
            if not method.client_streaming:
                query_in(request, Names)
            with self._stream_slot() if is_stream else nullcontext():
                yield getattr(methods, operation_of(method)), visit
        except grpc.RpcError:  # The caller left, and gRPC knows.
            visit.answered(operation_of(method), "CANCELLED")
            raise
        except Exception as error:
            if (refusal := refusal_for(error)).code == RefusalCode.INTERNAL:
                log.exception("%s failed.", method.name)
            status = status_for(refusal)
            visit.answered(operation_of(method), status.code.name)
            context.abort_with_status(status)

    def _enter(self, metadata: dict[str, str], context: grpc.ServicerContext) -> Methods:
        service = self._service
        address = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
        if ("origin" in metadata or not is_loopback(address)) and not service.gate.needs_keys():
            raise RefusalError(RefusalCode.FORBIDDEN, LOOPBACK_ONLY)
        scheme, _, secret = metadata.get("authorization", "").partition(" ")
        use = service.enter(secret.strip() if scheme.lower() == "bearer" else None, address)
        return Methods(use, service.limits, lambda: service.closing or not context.is_active())

    @contextmanager
    def _stream_slot(self) -> Iterator[None]:
        """A stream holds a thread, so without a limit slow readers could take them all."""
        if not self._free_streams.acquire(blocking=False):
            detail = f"{self._max_streams} streams are open, the limit (RLYARD_MAX_GRPC_STREAMS)."
            raise RefusalError(RefusalCode.RATE_LIMITED, detail, retry_after=1)
        try:
            yield
        finally:
            self._free_streams.release()
