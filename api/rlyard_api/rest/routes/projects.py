"""Routes for projects' shares, limits and usage."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from rlyard_api.rest.dependencies import Document, TheService, Use
from rlyard_api.rest.openapi import document_body
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.projects import Project, ProjectList, ProjectSettings, UsageQuery
from rlyard_schemas.spec.job import Name
from rlyard_schemas.spec.validation import read_request

router = APIRouter(prefix="/v1/projects", tags=["projects"])

ProjectName = Annotated[Name, Path()]
Period = Annotated[UsageQuery, Query()]

_ONE = "/{name:path}"  # A name may have a slash.
_BODY = document_body(ProjectSettings, {"weight": 3, "max_running_jobs": 8}, required=True)


@router.get("")
def list_projects(use: Use, period: Period) -> ProjectList:
    """Those that have settings, jobs or hours, by name."""
    return use.projects.all(period)


@router.get(_ONE)
def get_project(use: Use, name: ProjectName, period: Period) -> Project:
    """Its settings and its usage. One that nobody has set has the defaults."""
    return use.projects.get(name, period)


@router.put(_ONE, openapi_extra=_BODY)
def set_project(use: Use, service: TheService, name: ProjectName, body: Document) -> Project:
    """A setting that is left out goes back to its default. Running jobs go on."""
    if not body.strip():  # As from a file that failed to be written, which must not lift limits.
        detail = "The body is empty. To give every setting its default, send {}."
        raise RefusalError(RefusalCode.INVALID_REQUEST, detail)
    settings = read_request(body, ProjectSettings, service.limits)
    return use.projects.update(name, settings, keep_others=False)


@router.patch(_ONE, openapi_extra=_BODY)
def edit_project(use: Use, service: TheService, name: ProjectName, body: Document) -> Project:
    """A setting that is left out stays as it is. Null lifts a limit."""
    settings = read_request(body, ProjectSettings, service.limits)
    return use.projects.update(name, settings, keep_others=True)
