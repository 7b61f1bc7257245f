"""Naming one setting of a spec by a dotted path, such as `algorithm.gamma`."""

from typing import Any

from rlyard_schemas.errors import FieldProblem, SpecError

SettingPath = tuple[str, ...]

_SHORT_FORMS = {
    ("algorithm",): "name",
    ("env",): "id",
    ("start_from",): "job",
    ("algorithm", "optimizer"): "name",
}


def split_path(dotted: str) -> SettingPath:
    path = tuple(part.strip() for part in dotted.split("."))
    if path[0] == "labels" and len(path) > 2:  # A label's key may hold dots.
        return ("labels", ".".join(path[1:]))
    return path


def assign(spec: dict[str, Any], path: SettingPath, value: Any) -> None:
    if path in _SHORT_FORMS and isinstance(value, str) and len(path) == 1:
        path = (*path, _SHORT_FORMS[path])  # A new `env` keeps the other settings under `env`.
    block = spec
    for depth, key in enumerate(path[:-1], start=1):
        inner = block.get(key)
        if isinstance(inner, str) and path[:depth] in _SHORT_FORMS:
            inner = {_SHORT_FORMS[path[:depth]]: inner}
        if not isinstance(inner, dict | None):
            raise SpecError(
                FieldProblem.at(path[:depth], f"has no part {path[depth]}; set it whole")
            )
        block[key] = inner = inner or {}
        block = inner
    block[path[-1]] = value
