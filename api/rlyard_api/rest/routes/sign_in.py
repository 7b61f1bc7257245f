"""The steps of the dashboard's sign-in. They are no part of the public API."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from rlyard_api.rest.dependencies import Document, TheService, address_of
from rlyard_api.service.oidc.sign_in import Finish, Renewal, SignIn, Start
from rlyard_api.service.oidc.tokens import Tokens
from rlyard_schemas.spec.fields import Block
from rlyard_schemas.spec.validation import read_request
from rlyard_store.settings import Settings


def install(app: FastAPI, settings: Settings, tokens: Tokens) -> None:
    sign_in = SignIn(settings, tokens)
    _add_step(app, "start", Start, sign_in.start)
    _add_step(app, "finish", Finish, sign_in.finish)
    _add_step(app, "renew", Renewal, sign_in.renew)


def _add_step(
    app: FastAPI, name: str, model: type[Block], step: Callable[[Any], BaseModel]
) -> None:
    @app.post(f"/sign-in/{name}", name=f"{name}_sign_in", include_in_schema=False)
    def take_step(request: Request, service: TheService, body: Document) -> Response:
        service.gate.pace.count(address_of(request))
        answer = step(read_request(body, model, service.limits)).model_dump_json()
        return Response(answer, 200, {"Cache-Control": "no-store"}, "application/json")
