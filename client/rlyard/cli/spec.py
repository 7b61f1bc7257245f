"""Putting a job spec together from a file and options."""

import sys
from pathlib import Path
from typing import Any

import typer

from rlyard_schemas.spec.documents import read_file, read_setting, read_stream
from rlyard_schemas.spec.paths import assign, split_path


def gather_spec(
    file: Path | None, algorithm: str | None, env: str | None, assignments: list[str] | None
) -> dict[str, Any]:
    if not (file or algorithm or env or assignments):
        raise typer.BadParameter("give a job file, or --env")
    spec = read_source(file)
    apply_options(spec, algorithm, env, assignments)
    return spec


def read_source(file: Path | None) -> dict[str, Any]:
    if file is None:
        return {}
    return read_stream(sys.stdin.buffer) if str(file) == "-" else read_file(file)


def apply_options(
    spec: dict[str, Any], algorithm: str | None, env: str | None, assignments: list[str] | None
) -> None:
    if algorithm:
        assign(spec, ("algorithm", "name"), algorithm)
    if env:
        assign(spec, ("env", "id"), env)
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        path = split_path(key)
        if not equals or not all(path):
            raise typer.BadParameter(f"write PATH=VALUE, not {assignment!r}", param_hint="--set")
        assign(spec, path, read_setting(text, path))
