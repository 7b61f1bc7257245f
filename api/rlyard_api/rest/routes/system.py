"""Routes about the service itself."""

from typing import Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel

from rlyard_api.rest.dependencies import AnyKey, TheService, Use, enter, guard_metrics
from rlyard_schemas.records import catalog
from rlyard_schemas.records.keys import Identity
from rlyard_schemas.records.queue import Queue
from rlyard_schemas.records.workers import WorkerList

router = APIRouter(tags=["service"])


class PrometheusResponse(Response):
    media_type = "text/plain; version=0.0.4"


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/v1/algorithms", dependencies=[Depends(enter)])
def list_algorithms() -> catalog.AlgorithmList:
    """Each algorithm with its settings and presets."""
    return catalog.list_algorithms()


@router.get("/v1/caller")
def get_caller(use: AnyKey) -> Identity:
    """The key or token in use, its scopes, and the projects open to it. It needs no scope."""
    return use.operations.identity()


@router.get("/v1/workers")
def list_workers(use: Use) -> WorkerList:
    """The workers whose lease has not run out, and what they run."""
    return use.operations.workers()


@router.get("/v1/queue")
def get_queue(use: Use) -> Queue:
    """How many jobs wait, and which are next."""
    return use.operations.queue()


@router.get("/healthz")
async def check_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz")
def check_ready(service: TheService) -> Health:
    """The database answers, has the schema that this version expects, and its disk is not full."""
    service.check_ready()
    return Health()


@router.get("/metrics", response_class=PrometheusResponse, dependencies=[Depends(guard_metrics)])
def get_prometheus_metrics(request: Request) -> Response:
    """Counts and timings of the service, which name no job, project or key.

    With RLYARD_METRICS_NEED_KEY, this needs the read scope.
    """
    return PrometheusResponse(request.app.state.monitor.exposition())
