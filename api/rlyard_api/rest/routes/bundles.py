"""The route that takes in users' code."""

import tempfile

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from rlyard_api.rest.dependencies import Use
from rlyard_schemas.records.bundles import Bundle

router = APIRouter(prefix="/v1", tags=["bundles"])

_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/bundles", status_code=201, openapi_extra={"requestBody": {"required": True, "content": _ZIP}}
)
async def create_bundle(use: Use, request: Request) -> Bundle:
    """Upload a zip of a folder, for jobs to name as `bundle`. The same files give the same id."""
    use.bundles.admit(int(request.headers.get("content-length", 0)))
    with tempfile.TemporaryFile() as file:
        async for chunk in request.stream():
            use.bundles.admit(file.tell() + len(chunk))
            await run_in_threadpool(file.write, chunk)
        return await run_in_threadpool(use.bundles.upload, file)
