"""Telling OpenAPI about the bodies that routes read for themselves."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from rlyard_schemas.errors import Problem

_REFERENCE = "#/components/schemas/{model}"
_documented: list[type[BaseModel]] = [Problem]


def document_body(model: type[BaseModel], example: Any, *, required: bool) -> dict[str, Any]:
    _documented.append(model)
    content = {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}, "example": example}
    types = ("application/json", "application/yaml")
    return {"requestBody": {"required": required, "content": dict.fromkeys(types, content)}}


def complete(app: FastAPI) -> None:
    """Add the schemas of those bodies, when the document is first asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema is None:
            _, schemas = models_json_schema(
                [(model, "validation") for model in _documented], ref_template=_REFERENCE
            )
            generate()["components"]["schemas"].update(schemas["$defs"])
        return generate()

    app.openapi = openapi  # type: ignore[method-assign]
