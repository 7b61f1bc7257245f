"""Between protobuf's messages and the schemas' records, whose fields have the same names."""

import json
from typing import Any, TypeVar

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from rlyard_api.service.refusals import parameter_problem
from rlyard_schemas.errors import invalid_parameter, invalid_request

Query = TypeVar("Query", bound=BaseModel)

JSON_SUFFIX = "_json"


def fields_for(record: Any, message: Descriptor) -> dict[str, Any]:
    """The keywords that make that message out of a record, or out of a tuple of its values."""
    if isinstance(record, tuple):
        return dict(zip(message.fields_by_name, record, strict=True))
    found = ((f, getattr(record, f.name.removesuffix(JSON_SUFFIX))) for f in message.fields)
    return {field.name: _written(value, field) for field, value in found if value is not None}


def _written(value: Any, field: FieldDescriptor) -> Any:
    if field.name.endswith(JSON_SUFFIX):
        return json.dumps(value, ensure_ascii=False)
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = field.message_type.fields_by_name["value"]
        return {str(key): _one_written(each, entry) for key, each in value.items()}
    if field.is_repeated and (field.message_type or field.enum_type):
        return [_one_written(each, field) for each in value]
    return _one_written(value, field)


def _one_written(value: Any, field: FieldDescriptor) -> Any:
    if field.enum_type:
        return _prefix(field.enum_type) + value.upper()
    if field.message_type and field.message_type.name != "Timestamp":  # That takes a datetime.
        return fields_for(value, field.message_type)
    return value


def query_in(request: Message, model: type[Query]) -> Query:
    """The fields of a request that the model has. One that is not set takes the model's default."""
    given = {
        name: _read(value, field)
        for field, value in request.ListFields()
        if (name := field.name.removesuffix(JSON_SUFFIX)) in model.model_fields
    }
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = (parameter_problem(each["loc"][:1], each) for each in error.errors()[:20])
        raise invalid_request(*problems) from None


def _read(value: Any, field: FieldDescriptor) -> Any:
    if field.name.endswith(JSON_SUFFIX):
        try:
            return from_json(value)
        except ValueError as error:
            raise invalid_parameter(field.name, f"is not valid JSON: {error}") from None
    if field.is_repeated:
        return [_one_read(each, field) for each in value]
    return _one_read(value, field)


def _one_read(value: Any, field: FieldDescriptor) -> Any:
    if field.enum_type and (known := field.enum_type.values_by_number.get(value)):
        return known.name.removeprefix(_prefix(field.enum_type)).lower()
    return value


def _prefix(enum: EnumDescriptor) -> str:
    name: str = enum.values_by_number[0].name
    return name.removesuffix("UNSPECIFIED")
