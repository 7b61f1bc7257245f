"""Putting a study's spec together from a file and options."""

import re
from pathlib import Path
from typing import Any

import typer

from rlyard.cli.spec import apply_options, read_source
from rlyard_schemas.spec.documents import read_setting
from rlyard_schemas.studies.spec import StudySpec

_RANGE = re.compile(r"(?P<low>[-+.\w]+?)\s*\.\.\s*(?P<high>[-+.\w]+)(?P<log>\s*:\s*log)?")
_STUDY_SETTINGS = set(StudySpec.model_fields) - {"name"}


def gather_study(
    file: Path | None,
    algorithm: str | None,
    env: str | None,
    assignments: list[str] | None,
    searches: list[str] | None,
    **settings: str | int | None,
) -> dict[str, Any]:
    if not (file or algorithm or env or assignments):
        raise typer.BadParameter("give a study file, a job file, or --env")
    study = read_source(file) if file else {}
    if _STUDY_SETTINGS.isdisjoint(study):
        study = {"job": study}
    if isinstance(job := _block(study, "job"), dict):
        apply_options(job, algorithm, env, assignments)
    if searches and isinstance(search := _block(study, "search"), dict):
        search.update(map(_read_search, searches))
    for name, value in settings.items():
        if value is not None:
            _set(study, name, value)
    return study


def _block(study: dict[str, Any], name: str) -> Any:
    """If this is no mapping, the service will say so."""
    study[name] = study.get(name) or {}
    return study[name]


def _set(study: dict[str, Any], name: str, value: Any) -> None:
    if name.endswith("seeds"):
        study[name] = read_setting(value, (name,))
    elif name in ("sampler", "pruner") and isinstance(study.get(name), dict):
        study[name]["name"] = value
    else:
        study[name] = value


def _read_search(option: str) -> tuple[str, Any]:
    path, equals, text = (part.strip() for part in option.partition("="))
    if not (path and equals and text):
        hint = "PATH=A,B,C or PATH=LOW..HIGH or PATH=LOW..HIGH:log"
        raise typer.BadParameter(f"write {hint}, not {option!r}", param_hint="--search")
    at = ("search", path)
    if found := _RANGE.fullmatch(text):
        bounds = {end: read_setting(found[end], at) for end in ("low", "high")}
        return path, bounds | {"log": bool(found["log"])}
    values = read_setting(f"[{text}]", at)
    has_own_brackets = len(values) == 1 and text.endswith(("]", "}"))
    return path, values[0] if has_own_brackets else values
