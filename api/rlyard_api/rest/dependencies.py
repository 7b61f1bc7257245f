"""What routes are handed."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Annotated

from fastapi import Depends, Header, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from rlyard_api.service.service import Service, UseCases
from rlyard_schemas.records.queries import Text
from rlyard_schemas.spec.documents import check_size

_BEARER = HTTPBearer(auto_error=False, description="Needed once any key has been made.")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


def _admit(
    request: Request,
    service: TheService,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
) -> UseCases:
    address = request.client.host if request.client else ""
    return service.enter(bearer.credentials if bearer else None, address)


AnyKey = Annotated[UseCases, Depends(_admit)]  # One with only the act scope too.


async def enter(use: AnyKey) -> UseCases:
    use.operations.require_more_than_act()
    return use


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
