"""What a valid spec must also pass before a service queues it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.limits import Limits
from rlyard_schemas.spec.algorithms import A3CSpec, SACSpec
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.presets import possible_completions


def check_limits(spec: JobSpec, limits: Limits) -> None:
    """The environment is not known yet, so every preset that might apply must fit."""
    for completed in possible_completions(spec):
        if problems := list(_excesses(completed, limits)):
            raise SpecError(*problems)


def _excesses(spec: JobSpec, limits: Limits) -> Iterator[FieldProblem]:
    algorithm, hidden = spec.algorithm, spec.network.hidden
    envs = spec.env.num_envs * (algorithm.actors if isinstance(algorithm, A3CSpec) else 1)
    weights = sum(hidden) + sum(inputs * outputs for inputs, outputs in pairwise(hidden))
    if isinstance(algorithm, SACSpec):
        buffer, held = "buffer_size", algorithm.buffer_size
    else:
        buffer, held = "rollout_steps", algorithm.rollout_steps * envs
    for path, size, unit, limit in (
        (("env", "num_envs"), envs, "environments", "max_envs"),
        (("network", "hidden"), weights, "weights", "max_network_weights"),
        (("algorithm", buffer), held, "transitions", "max_buffer_size"),
    ):
        if size > (most := getattr(limits, limit)):
            detail = f"comes to {size:,} {unit}, and the limit is {most:,} (RLYARD_{limit.upper()})"
            yield FieldProblem.at(path, detail)


def why_code_is_needed(spec: dict[str, Any]) -> str | None:
    """Whether a spec, as submitted, lets its author choose a module to import or a path to read."""
    env = spec["env"]
    reasons = {
        "the job runs a bundle": spec.get("bundle"),
        "env.id names a module to import": ":" in (env.get("id") or ""),
        "env.entry_point names a module to import": env.get("entry_point"),
        "network.entry_point names a module to import": spec.get("network", {}).get("entry_point"),
        "env.kwargs holds text, which an environment may take as a path or a module": _holds_text(
            list(env.get("kwargs", {}).values())
        ),
        "env.wrappers names a module, or holds text that a wrapper may take as a path": any(
            not each["name"].isidentifier() or _holds_text(list(each.get("kwargs", {}).values()))
            for each in env.get("wrappers", ())
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value)  # Its keys are text.
    return any(map(_holds_text, value)) if isinstance(value, list) else isinstance(value, str)
