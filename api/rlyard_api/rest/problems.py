"""Every error, as `application/problem+json`."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from rlyard_api.service.refusals import OUTAGES, parameter_problem, refusal_for
from rlyard_schemas.errors import Problem, RefusalCode, RefusalError, invalid_request

MEDIA_TYPE = "application/problem+json"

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
    expected = (RefusalError, RequestValidationError, HTTPException, *OUTAGES)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _handle)


def _handle(request: Request, error: Exception) -> Response:
    refusal, caller = _refusal(request, error), getattr(request.state, "caller", None)
    response = respond(caller.explain(refusal) if caller else refusal)
    if request.method == "GET" and response.status_code == 429:
        response.headers["Connection"] = "close"  # Refused streams must not fill the connections.
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _refusal(request: Request, error: Exception) -> RefusalError:
    match error:
        case RequestValidationError():
            found = error.errors()[:20]
            return invalid_request(*(parameter_problem(each["loc"][1:2], each) for each in found))
        case HTTPException(status_code=404):
            return RefusalError(RefusalCode.NOT_FOUND, "There is no such route. See /docs.")
        case HTTPException(status_code=405):
            detail = f"This route does not take {request.method}."
            return RefusalError(RefusalCode.METHOD_NOT_ALLOWED, detail)
        case HTTPException():
            return RefusalError(RefusalCode.INVALID_REQUEST, error.detail)
    return refusal_for(error)
