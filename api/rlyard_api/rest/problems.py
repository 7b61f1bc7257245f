"""Every error, as `application/problem+json`."""

import logging
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from rlyard_schemas.errors import FieldProblem, Problem, RefusalCode, RefusalError, invalid_request
from rlyard_schemas.spec.validation import describe
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.objects import StorageError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_OUTAGES = (DatabaseUnavailableError, StorageError)

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    family: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for family, description in (("4XX", "Refused."), ("5XX", "The service could not answer."))
}


def respond(refusal: RefusalError) -> Response:
    problem = Problem.of(refusal)
    headers = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}
    if refusal.code == RefusalCode.UNAUTHENTICATED:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    expected = (RefusalError, RequestValidationError, HTTPException, *_OUTAGES)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _handle)


def _handle(request: Request, error: Exception) -> Response:
    response = respond(_refusal(request, error))
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _refusal(request: Request, error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case RequestValidationError():
            return invalid_request(*map(_parameter_problem, error.errors()[:20]))
        case HTTPException(status_code=404):
            return RefusalError(RefusalCode.NOT_FOUND, "There is no such route. See /docs.")
        case HTTPException(status_code=405):
            detail = f"This route does not take {request.method}."
            return RefusalError(RefusalCode.METHOD_NOT_ALLOWED, detail)
        case HTTPException():
            return RefusalError(RefusalCode.INVALID_REQUEST, error.detail)
    if isinstance(error, _OUTAGES):
        part = "object storage" if isinstance(error, StorageError) else "database"
        log.warning("The %s failed: %s", part, error)
        return RefusalError(RefusalCode.UNAVAILABLE, f"The {part} is unavailable. Try again soon.")
    return RefusalError(RefusalCode.INTERNAL, "rlyard met an error of its own. Its log says more.")


def _parameter_problem(found: dict[str, Any]) -> FieldProblem:
    is_unknown = found["type"] == "extra_forbidden"
    detail = "is not a parameter of this route" if is_unknown else describe(found)
    return FieldProblem.at(found["loc"][1:2], detail)
