"""A request for actions and its answer. Both can be far larger than a spec, so are JSON only."""

import codecs
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from rlyard_api.service.spool import Spool
from rlyard_schemas.errors import FieldProblem, RefusalCode, RefusalError, invalid_request
from rlyard_schemas.limits import Limits
from rlyard_schemas.records.serving import ActRequest, Observations
from rlyard_schemas.spec.validation import check_request


def check_act_size(size: int, limits: Limits) -> None:
    if size > limits.max_act_bytes:
        limit = f"{limits.max_act_bytes:,} bytes (RLYARD_MAX_ACT_BYTES)"
        detail = f"This may have at most {limit}. Send fewer observations at a time."
        raise RefusalError(RefusalCode.TOO_LARGE, detail)


def read_act_request(source: bytes, model: type[Observations] = ActRequest) -> Observations:
    try:
        fields = from_json(source.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise invalid_request(FieldProblem.at([], f"not valid JSON: {error}")) from None
    if not isinstance(fields, dict):
        raise invalid_request(FieldProblem.at([], 'must be an object: {"observations": [...]}'))
    return check_request(fields, model)


@dataclass
class ActBody:
    """A request as it came. Parsed, it can take 30 times the memory, so it is never kept so."""

    content: Spool
    read: Callable[[bytes], Observations]
    is_long: bool = False  # Its policy takes it in several slices.

    def parse(self) -> Observations:
        return self.read(self.content.whole())

    def choice(self) -> tuple[str, bool]:
        """The `checkpoint` and `deterministic` of a request to a job."""
        request = self.parse()
        assert isinstance(request, ActRequest)
        return request.checkpoint, request.deterministic


class Answer(ExitStack):
    """The fields of `Actions`, as JSON. `state` stays empty unless the policy is recurrent."""

    def __init__(self) -> None:
        super().__init__()
        self.actions, self.state = self.enter_context(Spool()), self.enter_context(Spool())
        self.checkpoint_id = ""
        self.name, self.version = "", 0  # Of a named policy.

    @property
    def size(self) -> int:
        return self.actions.size + self.state.size

    def add(self, actions: list[Any], state: list[Any] | None, *, is_one: bool) -> None:
        """The rows for some more observations, or for one that came alone."""
        for spool, rows in ((self.actions, actions), (self.state, state)):
            if rows is None:
                continue
            text = to_json(rows[0] if is_one else rows)
            if spool.size:  # Join the two lists: "[a]" and "[b]" make "[a,b]".
                spool.seek(-1, os.SEEK_END)
                text = b"," + text[1:]
            spool.write(text)
