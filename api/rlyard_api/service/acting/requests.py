"""Reading a request for actions, which is far larger than a spec and so is JSON only."""

import codecs

from pydantic_core import from_json

from rlyard_schemas.errors import FieldProblem, RefusalCode, RefusalError, invalid_request
from rlyard_schemas.limits import Limits
from rlyard_schemas.records.serving import ActRequest
from rlyard_schemas.spec.validation import check_request


def check_act_size(size: int, limits: Limits) -> None:
    if size > limits.max_act_bytes:
        limit = f"{limits.max_act_bytes:,} bytes (RLYARD_MAX_ACT_BYTES)"
        detail = f"This may have at most {limit}. Send fewer observations at a time."
        raise RefusalError(RefusalCode.TOO_LARGE, detail)


def read_act_request(source: bytes, limits: Limits) -> ActRequest:
    check_act_size(len(source), limits)
    try:
        fields = from_json(source.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise invalid_request(FieldProblem.at([], f"not valid JSON: {error}")) from None
    if not isinstance(fields, dict):
        raise invalid_request(FieldProblem.at([], 'must be an object: {"observations": [...]}'))
    return check_request(fields, ActRequest)
