"""Reading the text of a job file, JSON or YAML 1.2, into plain data.

Both syntaxes are first parsed into the same tree, which keeps repeated keys and the spelling of
unquoted scalars. One walk then applies the limits and decides what each scalar means.
"""

import codecs
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rlyard_schemas.errors import FieldProblem, RefusalCode, RefusalError, SpecError
from rlyard_schemas.limits import LOOSEST_LIMITS, Limits
from rlyard_schemas.spec.fields import GROUPED

Location = tuple[str | int, ...]

_TEXT_SETTINGS = ("name", "project", "labels")  # Here 1.10 and 007 are not numbers.
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,63}")
_PREFIXED_INTEGER = re.compile(r"0x[0-9a-fA-F]{1,16}|0o[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?")
_NON_FINITE = re.compile(r"[-+]?\.(inf|nan)|NaN|-?Infinity|[-+]?\.(Inf|INF|NaN|NAN)")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_JSON_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_PASTED_SPACES = re.compile("^[ \xa0]+|(?<=[:,-])\xa0[ \xa0]*|\xa0(?=\r?$)", re.MULTILINE)
_TAG_PREFIX = "tag:yaml.org,2002:"


@dataclass
class _Unquoted:
    text: str


@dataclass
class _Pairs:
    pairs: list[tuple[Any, Any]]


def read_document(
    source: bytes | str, limits: Limits = LOOSEST_LIMITS, *, at: Location = ()
) -> Any:
    """Read a whole spec, or the value that belongs `at` a path in one."""
    check_size(len(source), limits)
    text = _decode(source) if isinstance(source, bytes) else source
    return _Walk(limits).convert(_parse(text.removeprefix("\ufeff"), at, limits), at)


def read_file(path: Path) -> dict[str, Any]:
    with path.expanduser().open("rb") as file:
        return read_stream(file)


def read_stream(file: BinaryIO) -> dict[str, Any]:
    return as_mapping(read_document(file.read(LOOSEST_LIMITS.max_body_bytes + 1)))


def read_setting(text: str, at: Location) -> Any:
    """Read one value from a command line, where a name needs no quotes whatever it holds."""
    if _holds_text(at) and at != ("labels",):
        return text
    return read_document(text, at=at)


def as_mapping(settings: Any) -> dict[str, Any]:
    if not isinstance(settings, Mapping):
        raise _refuse(
            (),
            "a job spec must be a mapping, such as {algorithm: sac, env: Pendulum-v1}; with "
            "curl, use --data-binary, since -d joins the lines",
        )
    return dict(settings)


def check_size(size: int, limits: Limits) -> None:
    if size > limits.max_body_bytes:
        detail = f"This may have at most {limits.max_body_bytes:,} bytes (RLYARD_MAX_BODY_BYTES)."
        raise RefusalError(RefusalCode.TOO_LARGE, detail)


def _too_deep(path: Location, limits: Limits) -> SpecError:
    return _refuse(path, f"nests deeper than {limits.max_nesting} levels (RLYARD_MAX_NESTING)")


def _refuse(path: Location, detail: str) -> SpecError:
    return SpecError(FieldProblem.at(path, detail))


def _decode(source: bytes) -> str:
    is_utf16 = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return source.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise _refuse((), f"line {line} is not valid text; save the file as UTF-8") from None


def _parse(text: str, at: Location, limits: Limits) -> Any:
    try:
        return json.loads(
            _JSON_COMMENT.sub(r"\1", text) if text.lstrip().startswith(("{", "/")) else text,
            object_pairs_hook=_Pairs,
            parse_int=_Unquoted,
            parse_float=_Unquoted,
            parse_constant=_Unquoted,
        )
    except RecursionError:
        raise _too_deep(at, limits) from None
    except ValueError:
        return _parse_yaml(text, at, limits)


def _parse_yaml(text: str, at: Location, limits: Limits) -> Any:
    text = _PASTED_SPACES.sub(lambda run: " " * len(run[0]), text)  # Web pages leave no-break ones.
    try:
        documents = _YamlTree(YAML(typ="safe", pure=True).parse(text), at, limits).documents()
    except MarkedYAMLError as error:
        mark = error.problem_mark
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        where = f"line {mark.line + 1}, column {mark.column + 1}"
        raise _refuse(at, f"not valid JSON or YAML at {where}: {error.problem}{hint}") from None
    except SpecError:
        raise
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        # The scanner lets the last three out for a bad escape or a bad %YAML line.
        raise _refuse(at, f"not valid JSON or YAML: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise _refuse(at, f"holds {len(documents)} YAML documents; submit one job at a time")
    return documents[0] if documents else None


class _YamlTree:
    """Builds from the parser's events, so that endless nesting is refused as it is met."""

    def __init__(self, stream: Iterator[Any], at: Location, limits: Limits) -> None:
        self._stream = stream
        self._at = at
        self._limits = limits
        self._anchors: dict[str, Any] = {}

    def documents(self) -> list[Any]:
        nodes = self._nodes(depth=0)
        return [node for node in nodes if node != _Unquoted("")]

    def _nodes(self, depth: int) -> list[Any]:
        if depth > self._limits.max_nesting:
            raise _too_deep(self._at, self._limits)
        nodes = []
        for event in self._stream:
            if isinstance(event, events.CollectionEndEvent):
                break
            if isinstance(event, events.NodeEvent):
                nodes.append(self._node(event, depth))
        return nodes

    def _node(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise _refuse(self._at, f"line {line}: *{event.anchor} has no anchor above it")
            return self._anchors[event.anchor]
        tag = (event.tag or "").removeprefix(_TAG_PREFIX)
        if tag not in ("", "str", "int", "float", "bool", "null", "seq", "map"):
            raise _refuse(self._at, f"line {line}: the YAML tag {tag} is not supported")
        node: Any
        if isinstance(event, events.ScalarEvent):
            is_text = tag == "str" or (event.style and not tag)
            node = event.value if is_text else _Unquoted(event.value)
        else:
            node = self._nodes(depth + 1)
            if isinstance(event, events.MappingStartEvent):
                node = _Pairs(list(zip(node[::2], node[1::2], strict=True)))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node


class _Walk:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._values = 0

    def convert(self, node: Any, path: Location) -> Any:
        self._values += 1
        if self._values > (most := self._limits.max_spec_values):
            raise _refuse((), f"may hold at most {most:,} values (RLYARD_MAX_SPEC_VALUES)")
        if len(path) > self._limits.max_nesting:
            raise _too_deep(path, self._limits)
        match node:
            case _Pairs(pairs):
                return self._mapping(pairs, path)
            case list():
                return [self.convert(item, (*path, index)) for index, item in enumerate(node)]
            case _Unquoted(text):
                return _scalar(text, path)
            case bool() if _holds_text(path):
                return json.dumps(node)
            case str():
                return _checked_text(node, path)
        return node

    def _mapping(self, pairs: list[tuple[Any, Any]], path: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for node, value in pairs:
            key = node.text if isinstance(node, _Unquoted) else node
            if not isinstance(key, str):
                raise _refuse(path, "has a key that is not text")
            if node == _Unquoted("<<") and isinstance(value, _Pairs):
                merged |= self.convert(value, path)
            elif _checked_text(key, path) in own:
                raise _refuse((*path, key), "is given twice; keep one")
            else:
                own[key] = self.convert(value, (*path, key))
        return merged | own


def _holds_text(path: Location) -> bool:
    path = path[1:] if path[:1] == ("job",) else path  # A study's file holds a job's.
    return bool(path) and path[0] in _TEXT_SETTINGS


def _checked_text(text: str, path: Location) -> str:
    if _NOT_TEXT.search(text):
        raise _refuse(path, "holds a null character or half of a surrogate pair")
    return text


def _scalar(text: str, path: Location) -> Any:
    """YAML 1.2's core schema, with underscores allowed in numbers."""
    if text in _NULLS:
        return None
    is_argument = any("kwargs" in str(part) for part in path)  # A search's key is a dotted path.
    if _holds_text(path) or (GROUPED.fullmatch(text) and not is_argument):
        return _checked_text(text, path)
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _PREFIXED_INTEGER.fullmatch(text):
        return int(text, base=0)
    if _FLOAT.fullmatch(text):
        if math.isfinite(number := float(text.replace("_", ""))):
            return number
    elif not _NON_FINITE.fullmatch(text):
        return _checked_text(text, path)
    raise _refuse(path, "must be finite; for no bound, write a large number such as 1e30")
