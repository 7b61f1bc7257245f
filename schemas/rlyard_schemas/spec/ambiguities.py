"""Settings that are valid, and probably not what their author meant.

An argument in `kwargs` has no declared type, so the text `no` cannot be read as false there. A
program may also mean that text, so these are warnings and not refusals.
"""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from rlyard_schemas.errors import FieldProblem
from rlyard_schemas.spec.paths import Location

_MOST_WARNINGS = 20
_LONGEST_LOOKALIKE = 100
_RANGE_KEYS = ("low", "high", "min", "max", "step", "log", "integer")  # These have types.
_NUMBER = r"[-+\u2212]?(\d[\d_, ]*(\.\d*)?|\.\d+)(e[-+\u2212]?\d+)?"

# Text that looks like another type, and how to write that type.
_LOOKALIKES = {
    r"no|off|false": "which Python takes as true; for a boolean, write false without quotes",
    r"yes|on|true": "not a boolean; for that, write true without quotes",
    r"(?-i:None)|null": "not null; for Python's None, write null without quotes",
    _NUMBER: "not a number; for one, write it as in -1000.5, without quotes",
    r"[-+]?inf(inity)?": "not a number; for no bound, write a large one such as 1e30",
    r"\(.*\)|\[.*\]": "not a list; for one, write it as in [4, 4], without quotes",
}


def ambiguities(settings: dict[str, Any]) -> list[FieldProblem]:
    """The warnings about a job's or a study's settings, which need not have been checked."""
    return list(_warnings(settings, ()))[:_MOST_WARNINGS]


def is_argument(path: Location) -> bool:
    """Whether it goes to the user's code as it is: in `kwargs`, a scenario or a stage's value."""
    if len(path) > 1 and path[0] in ("scenarios", "attributes"):
        return True
    dotted = ".".join(map(str, path))  # A search's key is a dotted path already.
    return "kwargs" in dotted or ("curriculum" in dotted and "value" in dotted.split("."))


def why_ambiguous(text: str) -> str | None:
    """What is doubtful about this text as an argument, if anything."""
    if len(text) <= _LONGEST_LOOKALIKE:
        for pattern, advice in _LOOKALIKES.items():
            if re.fullmatch(pattern, text, re.IGNORECASE):
                return f"is the text {json.dumps(text, ensure_ascii=False)}, {advice}"
    return None


def _warnings(value: Any, path: Location) -> Iterator[FieldProblem]:
    if isinstance(value, dict):
        for key, each in value.items():
            is_label = key == "labels" and not is_argument(path)
            if not (is_label or (path[:1] == ("search",) and key in _RANGE_KEYS)):
                yield from _warnings(each, (*path, key))
    elif isinstance(value, list):
        if path[-2:] == ("network", "hidden"):
            yield from _split_widths(value, path)
        for index, each in enumerate(value):
            yield from _warnings(each, (*path, index))
    elif isinstance(value, str) and is_argument(path) and (doubt := why_ambiguous(value)):
        yield FieldProblem.at(path, doubt)


def _split_widths(widths: list[Any], path: Location) -> Iterator[FieldProblem]:
    """`[1,500]` is two layers, of which the first is too narrow to be meant."""
    for narrow, wide in pairwise(widths):
        if narrow in range(1, 10) and wide in range(100, 1000):
            detail = (
                f"has a layer of {narrow} and then one of {wide}; for one layer, omit the comma"
            )
            yield FieldProblem.at(path, detail)
