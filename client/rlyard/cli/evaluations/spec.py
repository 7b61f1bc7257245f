"""Putting an evaluation's settings together from a file and options."""

from pathlib import Path
from typing import Any

import typer

from rlyard.cli.spec import apply_options, read_source
from rlyard_schemas.evaluations.spec import player_in_full


def gather_evaluation(
    file: Path | None, policies: list[str] | None, env: str | None, assignments: list[str] | None
) -> dict[str, Any]:
    """Each of `policies` replaces the file's policy of its name, or goes before the file's."""
    if not (file or policies):
        raise typer.BadParameter("give an evaluation file, or --policy")
    spec = read_source(file)
    given = dict(map(_named, policies or ()))
    if len(given) < len(policies or ()):
        raise typer.BadParameter("names one policy twice", param_hint="--policy")
    if isinstance(in_file := spec.get("policies") or {}, dict):
        new = {name: each for name, each in given.items() if name not in in_file}
        # In full, so that --set can reach into one.
        spec["policies"] = {k: player_in_full(v) for k, v in (new | in_file | given).items()}
    apply_options(spec, None, env, assignments)
    return spec


def _named(option: str) -> tuple[str, str]:
    name, _, policy = (part.strip() for part in option.rpartition("="))
    return name or policy, policy
