"""What routes are handed."""

from typing import Annotated

from fastapi import Depends, Path, Request

from rlyard_api.service.service import Service
from rlyard_schemas.queries import Text
from rlyard_schemas.spec.documents import check_size


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _body(request: Request) -> bytes:
    """The body, whatever type it claims, refused as soon as it is known to be too large."""
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body))
    return bytes(body)


Use = Annotated[Service, Depends(_service)]
Document = Annotated[bytes, Depends(_body)]
JobId = Annotated[Text, Path()]
