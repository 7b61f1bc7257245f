"""Routes about the service itself."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from rlyard_api.rest.dependencies import Use
from rlyard_schemas import catalog

router = APIRouter(tags=["service"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/v1/algorithms")
def list_algorithms() -> catalog.AlgorithmList:
    """Each algorithm with its settings and presets."""
    return catalog.list_algorithms()


@router.get("/healthz")
async def check_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz")
def check_ready(service: Use) -> Health:
    """The database answers, and has the schema that this version expects."""
    service.check_ready()
    return Health()


@router.get("/", include_in_schema=False)
async def front_page() -> RedirectResponse:
    return RedirectResponse("docs")
