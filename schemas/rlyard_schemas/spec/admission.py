"""What a valid spec must also pass before a service queues it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.limits import Limits
from rlyard_schemas.spec import costs
from rlyard_schemas.spec.algorithms import SACSpec
from rlyard_schemas.spec.allowed_envs import why_not_allowed
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.resolution import possible_completions


def check_limits(spec: JobSpec, limits: Limits) -> None:
    """The environment is not known yet, so every preset that might apply must fit."""
    for completed in possible_completions(spec):
        if problems := list(_excesses(completed, limits)):
            raise SpecError(*problems)


def _excesses(spec: JobSpec, limits: Limits) -> Iterator[FieldProblem]:
    """The first excess of each setting."""
    blamed = set()
    for dotted, size, unit, limit in _costs(spec):
        if size > (most := getattr(limits, limit)) and dotted not in blamed:
            blamed.add(dotted)
            detail = f"comes to {size:,} {unit}, and the limit is {most:,} (RLYARD_{limit.upper()})"
            yield FieldProblem.at(dotted.split("."), detail)


def _costs(spec: JobSpec) -> Iterator[tuple[str, int, str, str]]:
    """Each as the setting to blame, its size, its unit, and the name of its limit."""
    algorithm, network = spec.algorithm, spec.network
    yield "env.num_envs", costs.env_count(spec), "environments", "max_envs"
    yield "evaluation.copies", spec.evaluation.side_by_side, "environments", "max_envs"

    weights = costs.network_weights(network)
    in_memory = costs.network_weights(network.model_copy(update={"hidden": ()}))
    largest = "network.memory_size" if 2 * in_memory > weights else "network.hidden"
    yield largest, weights, "weights", "max_network_weights"

    critics = network.of_critics
    if network.critic_hidden is not None:
        weights = costs.network_weights(critics)
        yield "network.critic_hidden", weights, "weights", "max_network_weights"

    batch, steps = "algorithm.rollout_steps", costs.update_steps(spec)
    if isinstance(algorithm, SACSpec):
        batch = "algorithm.batch_size"
        yield "algorithm.buffer_size", algorithm.buffer_size, "transitions", "max_buffer_size"
    yield batch, steps, "transitions", "max_buffer_size"
    units = max(map(costs.network_units, (network, critics)))
    unit = f"activations, as {steps:,} steps through {units:,} units"
    yield batch, steps * units, unit, "max_batch_activations"

    for dotted, count in costs.process_counts(spec).items():
        each = math.ceil(count / spec.resources.cpus)
        yield dotted, each, "processes for each of resources.cpus", "max_processes_per_cpu"


def why_code_is_needed(spec: dict[str, Any], allowed_envs: Sequence[str] = ()) -> str | None:
    """Whether a spec, as submitted, lets its author choose a module to import or a path to read."""
    env = spec["env"]
    if spec.get("bundle"):
        return "the job runs a bundle"
    for setting in ("id", "entry_point"):
        name = env.get(setting) or ""
        if ":" in name and (why := why_not_allowed(name, allowed_envs)):
            return f"env.{setting} names a module to import, and {why}"
    reasons = {
        "env.fmu names a model to run": env.get("fmu"),
        "env.variables sets variables": env.get("variables"),
        "env.secrets asks for the worker's secrets": env.get("secrets"),
        "network.entry_point names a module to import": spec.get("network", {}).get("entry_point"),
        "env.kwargs holds text, which an environment may take as a path or a module": _holds_text(
            list(env.get("kwargs", {}).values())
        ),
        "evaluation.kwargs holds text, which an environment may take as a path or a module": (
            _holds_text(list(spec.get("evaluation", {}).get("kwargs", {}).values()))
        ),
        "env.curriculum holds text, which an environment may take as a path or a module": any(
            _holds_text(stage["value"])
            for each in env.get("curriculum", ())
            for stage in each.get("stages") or ()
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
