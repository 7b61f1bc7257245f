"""Checking an evaluation's settings, and completing them from its first trained policy."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rlyard_schemas.errors import FieldProblem, RefusalError, SpecError
from rlyard_schemas.evaluations.records import RETURN
from rlyard_schemas.evaluations.spec import ENV_SOURCES, POLICY_SIDE, WORLD_SIDE, EvaluationRequest
from rlyard_schemas.limits import Limits
from rlyard_schemas.metrics import INFO_PREFIX
from rlyard_schemas.records.jobs import JobWarning
from rlyard_schemas.spec.admission import why_code_is_needed as why_job_needs_code
from rlyard_schemas.spec.documents import as_mapping, read_document
from rlyard_schemas.spec.evaluated import evaluated_attributes
from rlyard_schemas.spec.job import EnvSpec, EvaluationSpec, Goal, ObjectiveSpec
from rlyard_schemas.spec.objective import measure_objective
from rlyard_schemas.spec.validation import check_request

MAX_TOTAL_EPISODES = 1_000_000


def read_evaluation(source: bytes | str, limits: Limits) -> EvaluationRequest:
    request = _parse(as_mapping(read_document(source, limits)))
    _refuse(_conflicts(request))
    return request


def complete(
    request: EvaluationRequest, first: Mapping[str, Any], limits: Limits
) -> EvaluationRequest:
    """`first` has the resolved settings of the first trained policy, or none if there is none."""
    given = request.as_submitted()
    settings = {"episodes": request.episodes, "seed": request.seed} | given
    settings["baseline"] = request.baseline or list(request.policies)[-1]
    settings["project"] = given.get("project") or first.get("project") or request.project
    if bundle := request.bundle or first.get("bundle"):
        settings["bundle"] = bundle
    env = given.get("env") or {}
    if "env" in first and not any(map(env.get, ENV_SOURCES)):
        settings = _on_env_of(first, env, settings)
    completed = _parse(settings)
    _refuse(_lacks(completed, limits))
    return completed


def known_goals(request: EvaluationRequest, first: Mapping[str, Any]) -> dict[str, Goal]:
    """Which way is better, for the return and for the first trained policy's objective."""
    goals: dict[str, Goal] = {RETURN: "max"}
    if request.env and (objective := _objective_of(first)):
        named = request.env.named_info_metrics.items()
        goals |= {INFO_PREFIX + n: objective.goal for n, each in named if each.key == objective.key}
    return goals


def wrapper_warnings(
    given: EvaluationRequest, completed: EvaluationRequest, trained: Mapping[str, Mapping[str, Any]]
) -> Iterator[JobWarning]:
    """All play under the same wrappers, and a policy may need its own to see or act as it learnt.

    `trained` has each trained policy's resolved settings, by its name.
    """
    assert completed.env
    if given.env and "wrappers" in given.env.model_fields_set:
        return
    for name, settings in trained.items():
        own = EnvSpec.model_validate(settings["env"]).wrappers
        if own != completed.env.wrappers:
            theirs, ours = (
                ", ".join(each.name for each in wrappers) or "none"
                for wrappers in (own, completed.env.wrappers)
            )
            other = "other kwargs for them" if theirs == ours else ours
            message = (
                f"{name} has other wrappers than in training. It had {theirs}, and has "
                f"{other}. If it needs its own, its figures mislead: set env.wrappers."
            )
            yield JobWarning(code="other_wrappers", message=message)


def why_code_is_needed(request: EvaluationRequest, allowed_envs: Sequence[str]) -> str | None:
    """Whether it lets its author choose a module to import or a path to read, as a job can."""
    if request.bundle:
        return "the evaluation runs a bundle"
    if any(player.entry_point for player in request.policies.values()):
        return "a controller names a module to import"
    env = request.as_submitted()["env"]
    if reason := why_job_needs_code({"env": env}, allowed_envs):
        return reason
    arguments = [request.attributes]
    for scenario in request.scenarios.values():
        arguments += [scenario.kwargs, scenario.attributes, scenario.options or {}]
    if any(why_job_needs_code({"env": {"kwargs": each}}) for each in arguments):
        return "a scenario holds text, which an environment may take as a path or a module"
    return None


def _on_env_of(
    first: Mapping[str, Any], changes: dict[str, Any], settings: dict[str, Any]
) -> dict[str, Any]:
    """With the world that a policy was trained in, and what its job needed to run that."""
    trained_on = EnvSpec.model_validate(first["env"])
    if objective := _objective_of(first):
        metrics = measure_objective(trained_on, objective).info_metrics
        trained_on = trained_on.model_copy(update={"info_metrics": metrics})
    own = trained_on.model_dump(mode="json", exclude_defaults=True)
    env = {name: value for name, value in own.items() if name in WORLD_SIDE} | changes
    if "kwargs" in own:
        env["kwargs"] = own["kwargs"] | changes.get("kwargs", {})
    cut_at = EvaluationSpec.model_validate(first["evaluation"]).max_episode_steps
    is_own_cut = cut_at < EvaluationSpec().max_episode_steps and "max_episode_steps" not in changes
    inherited: dict[str, Any] = {"max_episode_steps": cut_at} if is_own_cut else {}
    if trained_on.curriculum:
        as_given = EvaluationSpec(kwargs=changes.get("kwargs", {}))
        inherited["attributes"] = evaluated_attributes(trained_on, as_given)
    if tags := first.get("resources", {}).get("tags"):
        settings = settings | {"resources": {"tags": tags} | settings.get("resources", {})}
    return inherited | settings | {"env": env}


def _objective_of(first: Mapping[str, Any]) -> ObjectiveSpec | None:
    return EvaluationSpec.model_validate(first.get("evaluation", {})).objective


def _parse(settings: Any) -> EvaluationRequest:
    try:
        return check_request(settings, EvaluationRequest)
    except RefusalError as error:
        raise SpecError(*error.errors) from None


def _refuse(problems: Iterator[FieldProblem]) -> None:
    if found := list(problems):
        raise SpecError(*found)


def _conflicts(request: EvaluationRequest) -> Iterator[FieldProblem]:
    if request.baseline and request.baseline not in request.policies:
        detail = f"must be one of {', '.join(request.policies)}, not {request.baseline}"
        yield FieldProblem.at(["baseline"], detail)
    total = request.episodes * len(request.policies) * len(request.scenarios)
    if total > MAX_TOTAL_EPISODES:
        detail = f"comes to {total:,} over all policies and scenarios; the limit is "
        yield FieldProblem.at(["episodes"], f"{detail}{MAX_TOTAL_EPISODES:,}")
    if env := request.env:
        for name in sorted(env.model_fields_set - WORLD_SIDE - POLICY_SIDE):
            yield FieldProblem.at(["env", name], "is for training only; leave it out")
        if sum(bool(getattr(env, each)) for each in ENV_SOURCES) > 1:
            yield FieldProblem.at(["env"], "must have only one of id, entry_point and fmu")
        if len(env.named_info_metrics) < len(env.info_metrics):
            detail = "must name each key once for each way to reduce it"
            yield FieldProblem.at(["env", "info_metrics"], detail)


def _lacks(request: EvaluationRequest, limits: Limits) -> Iterator[FieldProblem]:
    env = request.env
    if not (env and any(getattr(env, each) for each in ENV_SOURCES)):
        detail = "needs an id, entry_point or fmu, since no trained policy supplies one"
        yield FieldProblem.at(["env"], detail)
        return
    if (request.copies or 1) > limits.max_envs:
        yield FieldProblem.at(["copies"], f"must not exceed {limits.max_envs:,} (RLYARD_MAX_ENVS)")
    is_each_apart = env.isolate is True and request.copies
    path, count = (
        (["copies"], request.copies or 1)
        if is_each_apart
        else (["env", "processes"], env.processes)
    )
    if math.ceil(count / request.resources.cpus) > (most := limits.max_processes_per_cpu):
        detail = f"must not exceed {most} for each of resources.cpus (RLYARD_MAX_PROCESSES_PER_CPU)"
        yield FieldProblem.at(path, detail)
