"""Reading a job file, JSON or YAML 1.2, into plain data: its limits, and what its scalars mean."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.limits import LOOSEST_LIMITS, Limits
from rlyard_schemas.spec.ambiguities import is_argument, why_ambiguous
from rlyard_schemas.spec.fields import GROUPED
from rlyard_schemas.spec.paths import Location, refuse
from rlyard_schemas.spec.syntax import check_node, is_unquoted, parse

_TEXT_SETTINGS = ("name", "project", "labels", "baseline")  # Here 1.10 and 007 are not numbers.
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,63}")
_PREFIXED_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,16}|0o[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?")
_NON_FINITE = re.compile(r"[-+]?\.(inf|nan)|NaN|-?Infinity|[-+]?\.(Inf|INF|NaN|NAN)")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_TEXT_GROWTH = 16  # Aliases may expand a spec's text to this many times the largest body.


def read_document(
    source: bytes | str, limits: Limits = LOOSEST_LIMITS, *, at: Location = ()
) -> Any:
    """Read a whole spec, or the value that belongs `at` a path in one."""
    return Reader(limits).read(source, at)


def read_file(path: Path) -> dict[str, Any]:
    with path.expanduser().open("rb") as file:
        return read_stream(file)


def read_stream(file: BinaryIO) -> dict[str, Any]:
    return as_mapping(read_document(file.read(LOOSEST_LIMITS.max_body_bytes + 1)))


def read_setting(text: str, at: Location) -> Any:
    """Read one value from a command line, where a name or `#ff0000` needs no quotes."""
    if (_holds_text(at) and at != ("labels",)) or text.startswith("#"):
        return text
    return read_document(text, at=at)


def as_mapping(settings: Any) -> dict[str, Any]:
    if not isinstance(settings, Mapping):
        raise refuse(
            (),
            "a spec must be a mapping, such as {name: first, env: Pendulum-v1}; with curl, use "
            "--data-binary, since -d joins the lines",
        )
    return dict(settings)


def check_size(size: int, limits: Limits) -> None:
    if size > limits.max_body_bytes:
        detail = f"This may have at most {limits.max_body_bytes:,} bytes (RLYARD_MAX_BODY_BYTES)."
        raise RefusalError(RefusalCode.TOO_LARGE, detail)


class Reader:
    """Reads the texts that make up one spec, and holds them to the limits together.

    A `strict` one refuses an unquoted argument that `ambiguities` would only warn of.
    """

    def __init__(self, limits: Limits, *, strict: bool = False) -> None:
        self._limits, self._strict = limits, strict
        self._values = self._characters = 0

    def read(self, source: bytes | str, at: Location) -> Any:
        check_size(len(source), self._limits)
        try:
            return self._convert(parse(source, at, self._limits.max_nesting), at)
        except RecursionError:
            raise self._too_deep(at) from None

    def scalar(self, text: str, path: Location) -> Any:
        """What unquoted text means: YAML 1.2's core schema, with underscores allowed in numbers.

        The library's own schema has more, such as dates, which must reach an environment as text.
        """
        if text in _NULLS:
            return None
        if _holds_text(path) or (GROUPED.fullmatch(text) and not is_argument(path)):
            return text
        if text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        if _INTEGER.fullmatch(text):
            return int(text.replace("_", ""))
        if _PREFIXED_INTEGER.fullmatch(text):
            return int(text, base=0)
        if _FLOAT.fullmatch(text) and math.isfinite(number := float(text.replace("_", ""))):
            return number
        if _FLOAT.fullmatch(text) or _NON_FINITE.fullmatch(text):
            raise refuse(path, "must be finite; for no bound, write a large number such as 1e30")
        if self._strict and is_argument(path) and (doubt := why_ambiguous(text)):
            raise refuse(path, f"{doubt}. If you mean the text, put it in quotes")
        return text

    def _convert(self, node: Any, path: Location) -> Any:
        self._values += 1
        if self._values > (most := self._limits.max_spec_values):
            raise refuse((), f"may hold at most {most:,} values (RLYARD_MAX_SPEC_VALUES)")
        if len(path) > self._limits.max_nesting:
            raise self._too_deep(path)
        if isinstance(node, Node):
            check_node(node, path)
        match node:
            case ScalarNode(value=text):
                self._check_text(text, path)
                return self.scalar(text, path) if is_unquoted(node) else text
            case MappingNode(value=pairs):
                return self._mapping(pairs, path)
            case SequenceNode(value=items) | (list() as items):
                return [self._convert(item, (*path, index)) for index, item in enumerate(items)]
            case bool() if _holds_text(path):
                return json.dumps(node)
            case str():
                self._check_text(node, path)
        return node

    def _mapping(self, pairs: list[tuple[Any, Any]], path: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for name, value in pairs:
            key = name.value if isinstance(name, ScalarNode) else name
            if not isinstance(key, str):
                raise refuse(path, "has a key that is not text")
            self._check_text(key, path)
            if key == "<<" and is_unquoted(name) and (sources := _merge_sources(value)):
                for source in reversed(sources):  # In a list, the first wins.
                    merged |= self._convert(source, path)
            elif key in own:
                raise refuse((*path, key), "is given twice; keep one")
            else:
                own[key] = self._convert(value, (*path, key))
        return merged | own

    def _check_text(self, text: str, path: Location) -> None:
        self._characters += len(text)
        if self._characters > (most := _TEXT_GROWTH * self._limits.max_body_bytes):
            raise refuse((), f"has aliases that expand to over {most:,} characters")
        if _NOT_TEXT.search(text):
            raise refuse(path, "holds a null character or half of a surrogate pair")

    def _too_deep(self, path: Location) -> RefusalError:
        most = self._limits.max_nesting
        return refuse(path, f"nests deeper than {most} levels (RLYARD_MAX_NESTING)")


def _holds_text(path: Location) -> bool:
    path = path[1:] if path[:1] == ("job",) else path  # A study's file holds a job's.
    is_entry = len(path) == 3 and path[:2] in (("env", "variables"), ("resources", "tags"))
    return is_entry or (bool(path) and path[0] in _TEXT_SETTINGS)


def _merge_sources(value: Any) -> list[Node]:
    """The mappings that follow YAML's merge key: one, or a list of them."""
    sources = value.value if isinstance(value, SequenceNode) else [value]
    return sources if all(isinstance(each, MappingNode) for each in sources) else []
