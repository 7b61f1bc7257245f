"""What FastAPI cannot work out for the OpenAPI document, such as bodies that routes read."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from rlyard_api.rest.examples import EXAMPLES
from rlyard_schemas.errors import Problem

_REFERENCE = "#/components/schemas/{model}"
_documented: list[type[BaseModel]] = [Problem]
_BYTES = "application/octet-stream"
_WEBHOOK = {
    "operationId": "receive_event",
    "description": "What a webhook is sent, signed as Standard Webhooks.",
    "requestBody": {
        "content": {"application/json": {"schema": {"$ref": _REFERENCE.format(model="Message")}}}
    },
    "responses": {"2XX": {"description": "Accepted. After any other answer it is sent again."}},
}


def document_body(model: type[BaseModel], example: Any, *, required: bool) -> dict[str, Any]:
    _documented.append(model)
    content = {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}, "example": example}
    types = ("application/json", "application/yaml")
    return {"requestBody": {"required": required, "content": dict.fromkeys(types, content)}}


def complete(app: FastAPI) -> None:
    """Finish the document when it is first asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema is None:
            document = generate()
            _add_schemas(document["components"]["schemas"])
            for operations in document["paths"].values():
                for operation in operations.values():
                    _mark_files(operation)
            document["webhooks"] = {"event": {"post": _WEBHOOK}}
        return generate()

    app.openapi = openapi  # type: ignore[method-assign]


def _add_schemas(schemas: dict[str, Any]) -> None:
    bodies: list[tuple[type[BaseModel], JsonSchemaMode]] = [(m, "validation") for m in _documented]
    schemas.update(models_json_schema(bodies, ref_template=_REFERENCE)[1]["$defs"])
    for example in EXAMPLES:
        schemas[type(example).__name__]["examples"] = [example.model_dump(mode="json")]
    # Generators name an inline object after its place, and Job's `spec` is not a JobSpec.
    for name, schema in schemas.items():
        for field in schema.get("properties", {}).values():
            title = field.get("title", "")
            if field.get("type") == "object" and name + title.replace(" ", "") in schemas:
                field["title"] = f"{title} Values"


def _mark_files(operation: dict[str, Any]) -> None:
    """So that a generated client sends and reads them as bytes."""
    for response in operation["responses"].values():
        for media_type, content in response.get("content", {}).items():
            if media_type == _BYTES or media_type.startswith("video/"):
                content["schema"] = {"type": "string", "format": "binary"}
    taken = operation.get("requestBody", {}).get("content", {})
    if "application/zip" in taken:
        taken[_BYTES] = taken["application/zip"]
