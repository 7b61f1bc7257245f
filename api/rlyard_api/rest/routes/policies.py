"""Routes that hand out a job's policy, and run it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from rlyard_api.rest.bodies import json_from, receive
from rlyard_api.rest.dependencies import Id, TheService, UntilSent, Use
from rlyard_api.rest.openapi import document_body
from rlyard_api.rest.routes.results import attachment
from rlyard_api.service.acting.answering import when_ready
from rlyard_api.service.acting.messages import ActBody, Answer, check_act_size, read_act_request
from rlyard_api.service.service import Service
from rlyard_api.service.spool import Spool
from rlyard_schemas.records.queries import PolicyQuery
from rlyard_schemas.records.serving import Actions, ActRequest, Observations

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["policies"])


def act_documentation(model: type[Observations]) -> dict[str, Any]:
    extra = document_body(model, {"observations": [[0.0, 0.1, 0.0, -0.1]]}, required=True)
    del extra["requestBody"]["content"]["application/yaml"]
    return extra


class FileResponse(Response):
    media_type = "application/octet-stream"


@router.get("/policy", response_class=FileResponse)
async def download_policy(
    use: Use, service: TheService, job_id: Id, query: Annotated[PolicyQuery, Query()]
) -> Response:
    """One file. Before any evaluation, `best` is the latest.

    The first request for a checkpoint's ONNX file waits while a worker makes it.
    """
    download = partial(run_in_threadpool, use.policies.download, job_id, query)
    policy = await when_ready(download, lambda: service.closing)
    headers = {"ETag": f'"{policy.sha256}"', "Rlyard-Checkpoint": policy.checkpoint_id}
    return FileResponse(policy.content, headers=headers | attachment(f"{job_id}.{query.format}"))


@router.post("/act", response_model=Actions, openapi_extra=act_documentation(ActRequest))
async def act(
    use: Use, service: TheService, job_id: Id, request: Request, stack: UntilSent
) -> Response:
    """Ask a checkpoint's policy for actions. The first request waits for its ONNX file."""
    answer = stack.enter_context(Answer())
    async with act_body(request, service, ActRequest) as body:
        await use.policies.act(job_id, body, answer, lambda: service.closing)
    return actions_response(answer, checkpoint_id=answer.checkpoint_id)


@asynccontextmanager
async def act_body(
    request: Request, service: Service, model: type[Observations]
) -> AsyncIterator[ActBody]:
    with Spool() as content:
        await receive(request, content, partial(check_act_size, limits=service.limits))
        yield ActBody(content, partial(read_act_request, model=model))


def actions_response(answer: Answer, **actor: object) -> Response:
    state = answer.state if answer.state.size else b"null"
    return json_from(b'{"actions":', answer.actions, b',"state":', state, b",", to_json(actor)[1:])
