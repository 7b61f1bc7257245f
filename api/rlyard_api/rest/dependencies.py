"""What routes are handed."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Annotated

from fastapi import Depends, Header, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from rlyard_api.service.service import Service, UseCases
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.keys import PROJECT_HEADER, Scope
from rlyard_schemas.records.queries import Text
from rlyard_schemas.spec.documents import check_size

_BEARER = HTTPBearer(
    auto_error=False,
    description="A key, or a token from the OpenID provider. Needed once there is either. The "
    f"header `{PROJECT_HEADER}` chooses the project to act in, percent-encoded, or `*` for all.",
)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _admit(
    request: Request,
    service: TheService,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
) -> UseCases:
    secret = bearer.credentials if bearer else None
    project = request.headers.get(PROJECT_HEADER, "").encode("latin-1")
    use = service.enter(secret, address_of(request), project)
    request.state.caller = use.caller
    return use


AnyKey = Annotated[UseCases, Depends(_admit)]  # One with only the act scope too.


async def enter(use: AnyKey) -> UseCases:
    use.operations.require_more_than_act()
    return use


async def guard_metrics(request: Request, service: TheService) -> None:
    """Any project's reader will do, since the metrics name no project."""
    if not request.app.state.metrics_need_key:
        return
    use = await run_in_threadpool(_admit, request, service, await _BEARER(request))
    if use.caller.name is None:
        detail = "/metrics needs a key (RLYARD_METRICS_NEED_KEY), and this service has none yet."
        raise RefusalError(RefusalCode.UNAUTHENTICATED, detail)
    use.caller.require(Scope.READ)


async def _body(request: Request, service: TheService) -> bytes:
    """The body, whatever type it claims, refused as soon as it is known to be too large."""
    check_size(int(request.headers.get("content-length", 0)), service.limits)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body), service.limits)
    return bytes(body)


async def _exit_stack() -> AsyncIterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


UntilSent = Annotated[ExitStack, Depends(_exit_stack)]  # Closed once the whole answer has gone.
Use = Annotated[UseCases, Depends(enter)]
Document = Annotated[bytes, Depends(_body)]
Id = Annotated[Text, Path()]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Sent again with the same spec, it gives what it made the first time.",
    ),
]
