"""Putting a job spec together from a file and options."""

import sys
from pathlib import Path
from typing import Any

import typer

from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.spec.documents import read_file, read_setting, read_stream

_SHORT_FORMS = {
    ("algorithm",): "name",
    ("env",): "id",
    ("start_from",): "job",
    ("algorithm", "optimizer"): "name",
}


def gather_spec(
    file: Path | None, algorithm: str | None, env: str | None, assignments: list[str] | None
) -> dict[str, Any]:
    if not (file or algorithm or env or assignments):
        raise typer.BadParameter("give a job file, or --algorithm and --env")
    spec: dict[str, Any] = {}
    if file:
        spec = read_stream(sys.stdin.buffer) if str(file) == "-" else read_file(file)
    if algorithm:
        _assign(spec, ("algorithm", "name"), algorithm)
    if env:
        _assign(spec, ("env", "id"), env)
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        path = tuple(part.strip() for part in key.split("."))
        if not equals or not all(path):
            raise typer.BadParameter(f"write PATH=VALUE, not {assignment!r}", param_hint="--set")
        if path[0] == "labels" and len(path) > 2:  # A label's key may hold dots.
            path = ("labels", ".".join(path[1:]))
        _assign(spec, path, read_setting(text, path))
    return spec


def _assign(spec: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    if path in _SHORT_FORMS and isinstance(value, str) and len(path) == 1:
        path = (*path, _SHORT_FORMS[path])  # `--set env=X` keeps the file's other env settings.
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
