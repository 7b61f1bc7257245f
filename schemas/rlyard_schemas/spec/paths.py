"""Naming one setting of a spec by a dotted path, such as `algorithm.gamma`."""

from typing import Any

from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.spec.fields import short_form
from rlyard_schemas.spec.job import start_in_full

SettingPath = tuple[str, ...]
Location = tuple[str | int, ...]  # Of any value, with a list's items by number.

_SHORT_FORMS = {
    ("algorithm",): short_form("name"),
    ("env",): short_form("id"),
    ("start_from",): start_in_full,
    ("algorithm", "optimizer"): short_form("name"),
    ("evaluation", "objective"): short_form("key"),
}
# A list of one may be written as its item.
_ONE_OR_MORE = (("env", "curriculum"), ("env", "info_metrics"), ("env", "wrappers"))


def refuse(path: Location, detail: str) -> SpecError:
    return SpecError(FieldProblem.at(path, detail))


def split_path(dotted: str) -> SettingPath:
    path = tuple(part.strip() for part in dotted.split("."))
    if path[0] == "labels" and len(path) > 2:  # A label's key may hold dots.
        return ("labels", ".".join(path[1:]))
    return path


def spell_out(spec: dict[str, Any]) -> dict[str, Any]:
    """With each block that is given in its short form, such as `env: X`, as a mapping."""
    return {
        key: _SHORT_FORMS[key,](value) if (key,) in _SHORT_FORMS else value
        for key, value in spec.items()
    }


def assign(spec: dict[str, Any], path: SettingPath, value: Any) -> None:
    if path in _SHORT_FORMS and isinstance(value, str) and len(path) == 1:
        [(name, value)] = _SHORT_FORMS[path](value).items()
        if path == ("start_from",) and not _is_same_kind(spec.get("start_from"), name):
            spec["start_from"] = None
        path = (*path, name)  # A new `env` keeps the other settings under `env`.
    block: Any = spec
    for depth in range(1, len(path)):
        key = _key(block, path[:depth])
        inner = block[key] if isinstance(block, list) else block.get(key)
        if isinstance(inner, str) and path[:depth] in _SHORT_FORMS:
            inner = _SHORT_FORMS[path[:depth]](inner)
        if isinstance(inner, dict) and path[:depth] in _ONE_OR_MORE and path[depth].isdigit():
            inner = [inner]
        block[key] = inner = {} if inner is None else inner
        block = inner
    block[_key(block, path)] = value


def look_up(spec: dict[str, Any], path: SettingPath) -> Any:
    value: Any = spec
    for depth in range(1, len(path) + 1):
        key = _key(value, path[:depth])
        value = value[key] if isinstance(value, list) else value.get(key)
    return value


def _is_same_kind(start: Any, kind: str) -> bool:
    """A policy takes the place of a job and its checkpoint, and a job that of a policy."""
    return isinstance(start, dict) and ("policy" in start) == (kind == "policy")


def _key(block: Any, path: SettingPath) -> Any:
    """How a block holds the last part of a path. A list's items are numbered from 0."""
    if isinstance(block, dict):
        return path[-1]
    if isinstance(block, list) and path[-1] in map(str, range(len(block))):
        return int(path[-1])
    hint = ", or name an item by its number from 0" if isinstance(block, list) else ""
    raise refuse(path[:-1], f"has no part {path[-1]}; set it whole{hint}")
