"""Every error, as a gRPC status with Google's standard details."""

from datetime import timedelta

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2 as details
from google.rpc import status_pb2
from grpc_status import rpc_status

from rlyard_schemas.errors import Problem, RefusalError

_BY_HTTP_STATUS = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    405: grpc.StatusCode.UNIMPLEMENTED,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    410: grpc.StatusCode.DATA_LOSS,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    422: grpc.StatusCode.INVALID_ARGUMENT,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}

# A status travels as metadata, and clients take 8 KB of that. Past it they would see no cause.
_MESSAGE_BYTES = 1000
_VIOLATION_BYTES = 300
_ALL_VIOLATIONS_BYTES = 2000


def status_for(refusal: RefusalError) -> grpc.Status:
    code = _BY_HTTP_STATUS[Problem.of(refusal).status]
    status = status_pb2.Status(code=code.value[0], message=_cut(refusal.detail, _MESSAGE_BYTES))
    for detail in _details(refusal):
        status.details.add().Pack(detail)
    return rpc_status.to_status(status)


def _details(refusal: RefusalError) -> list[Message]:
    found: list[Message] = [details.ErrorInfo(reason=refusal.code.value, domain="rlyard")]
    if refusal.errors:
        found.append(bad := details.BadRequest())
        for error in refusal.errors:
            if bad.ByteSize() < _ALL_VIOLATIONS_BYTES:
                pointer, detail = (_cut(t, _VIOLATION_BYTES) for t in (error.pointer, error.detail))
                bad.field_violations.add(field=pointer, description=detail)
    if refusal.retry_after:
        found.append(details.RetryInfo(retry_delay=timedelta(seconds=refusal.retry_after)))
    return found


def _cut(text: str, most_bytes: int) -> str:
    whole = text.encode(errors="replace")
    kept = whole[:most_bytes].decode(errors="ignore")
    return kept if len(whole) <= most_bytes else f"{kept}..."
