"""Checking a study's spec as far as can be done without a service."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from pydantic import ValidationError

from rlyard_schemas.errors import FieldProblem, RefusalError, SpecError
from rlyard_schemas.limits import Limits
from rlyard_schemas.spec.ambiguities import is_argument
from rlyard_schemas.spec.documents import read_document
from rlyard_schemas.spec.equality import canonical
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import with_objective_listed
from rlyard_schemas.spec.paths import look_up, split_path
from rlyard_schemas.spec.validation import check_request, check_spec, parse_spec
from rlyard_schemas.studies.spec import MAX_CHOICES, MAX_TRIALS, Dimension, StudySpec

_ONLY_IN_A_SEARCH = ("trials", "sampler", "pruner", "confirmation_seeds")
_NEVER_SEARCHED = ("name", "project", "labels", "seed", "bundle", "start_from")
_RANGE_SYNONYMS = {"min": "low", "max": "high", "values": "choices"}
_LARGEST_BOUND = 2**53  # Floats hold every whole number up to here.


def read_study(source: bytes | str, limits: Limits) -> StudySpec:
    settings = read_document(source, limits)
    if not isinstance(settings, dict):
        example = "{job: {algorithm: a2c, env: CartPole-v1}, seeds: 5}"
        raise SpecError(FieldProblem.at((), f"a study must be a mapping, such as {example}"))
    _refuse(_misplaced(settings))
    if "job" in settings:
        try:
            parse_spec(settings["job"])
        except SpecError as error:
            raise under("job", error) from None
    if isinstance(search := settings.get("search"), dict):
        settings["search"] = _tidy(search)
    if search and settings.get("seeds") is None:
        settings["seeds"] = 3
    try:
        study = check_request(settings, StudySpec)
    except RefusalError as error:
        raise SpecError(*error.errors) from None
    _refuse(_path_problems(study, limits))
    study = _with_kinds(study, settings.get("search"))
    _refuse(_range_problems(study))
    _refuse(_conflicts(study, limits))
    return _with_valid_job(study)


def _with_valid_job(study: StudySpec) -> StudySpec:
    """A job that is valid only with values from the search is given the first of them."""
    try:
        check_spec(study.job.as_submitted())
    except SpecError as error:
        try:
            seed = {} if study.job.seed is None else {"seed": study.job.seed}
            job = check_spec(study.job_with(study.first_params) | seed)
        except SpecError:
            raise under("job", error) from None
        return study.model_copy(update={"job": job})
    return study


def under(key: str, error: SpecError) -> SpecError:
    """The same problems, in a document that holds the spec at `key`."""
    return SpecError(
        *(
            FieldProblem(pointer=f"/{key}{each.pointer}", detail=each.detail)
            for each in error.errors
        )
    )


def _refuse(problems: Iterator[FieldProblem]) -> None:
    if found := list(problems):
        raise SpecError(*found)


def _misplaced(settings: Mapping[str, Any]) -> Iterator[FieldProblem]:
    for key in settings:
        if key in JobSpec.model_fields and key not in StudySpec.model_fields:
            hint = "; did you mean seeds?" if key == "seed" else ""
            yield FieldProblem.at([key], f"is a job's setting, and belongs under job{hint}")


def _tidy(search: dict[str, Any]) -> dict[str, Any]:
    tidied: dict[str, Any] = {}
    for path, values in _flatten(search, ""):
        if path in tidied:
            raise SpecError(FieldProblem.at(("search", path), "is given twice; keep one"))
        tidied[path] = values
    return tidied


def _flatten(search: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Read `{algorithm: {gamma: x}}` as `{algorithm.gamma: x}`, and `min` as `low`."""
    for key, values in search.items():
        path = ".".join(split_path(prefix + key))
        if not (values and isinstance(values, dict)):
            yield path, values
        elif values.keys().isdisjoint({*Dimension.model_fields, *_RANGE_SYNONYMS}):
            yield from _flatten(values, f"{path}.")
        else:
            renames = {old: new for old, new in _RANGE_SYNONYMS.items() if new not in values}
            yield path, {renames.get(name, name): value for name, value in values.items()}


def _path_problems(study: StudySpec, limits: Limits) -> Iterator[FieldProblem]:
    paths = {dotted: split_path(dotted) for dotted in study.search}
    for dotted, path in paths.items():
        if not all(path):
            yield FieldProblem.at(("search", dotted), "must be a path, such as algorithm.gamma")
        elif len(path) > limits.max_nesting:
            detail = f"has a path of over {limits.max_nesting} parts (RLYARD_MAX_NESTING)"
            yield FieldProblem.at(["search"], detail)
        elif path[0] in _NEVER_SEARCHED:
            hint = "list seeds in seeds" if path[0] == "seed" else "set it in job"
            yield FieldProblem.at(("search", dotted), f"cannot be searched; {hint}")
        elif _changes_the_objective(study, dotted):
            detail = "would change evaluation.objective, and all trials must be scored alike"
            yield FieldProblem.at(("search", dotted), detail)
    for outer, inner in combinations(sorted(paths, key=len), 2):
        if paths[inner][: len(paths[outer])] == paths[outer]:
            yield FieldProblem.at(("search", inner), f"is part of {outer}, which is searched too")


def _changes_the_objective(study: StudySpec, dotted: str) -> bool:
    """A block that is searched whole may hold the objective, or the entry that it follows."""
    if (path := split_path(dotted))[:2] == ("evaluation", "objective"):
        return True
    if path not in (("evaluation",), ("env",)) and path[:2] != ("env", "info_metrics"):
        return False
    for choice in study.search[dotted].choices or ():
        with suppress(SpecError):  # Admission will say what is wrong with it.
            job = parse_spec(study.job_with({dotted: choice}))
            if with_objective_listed(job).evaluation.objective != study.objective:
                return True
    return False


def _with_kinds(study: StudySpec, written: Any) -> StudySpec:
    """Decide for each range whether it is of whole numbers."""
    search = dict(study.search)
    for dotted, dimension in search.items():
        if dimension.choices is not None or dimension.integer:
            continue
        bounds = [written[dotted].get(name) for name in ("low", "high", "step")]
        bounds = [bound for bound in bounds if bound is not None]
        if is_argument(split_path(dotted)):
            integer = dimension.integer is None and all(type(bound) is int for bound in bounds)
        elif (integer := _takes_integers(study, dotted, bounds)) and dimension.integer is False:
            detail = "cannot be false, since the setting takes whole numbers"
            raise SpecError(FieldProblem.at(("search", dotted, "integer"), detail))
        search[dotted] = dimension.model_copy(update={"integer": integer})
    return study.model_copy(update={"search": search})


def _takes_integers(study: StudySpec, dotted: str, bounds: list[Any]) -> bool:
    """A setting gives a number back in its own type. If it refuses one, admission will say why."""
    first = {other: each.choices[0] for other, each in study.search.items() if each.choices}
    for bound in bounds:
        with suppress(SpecError, ValidationError):
            job = JobSpec.model_validate(study.job_with(first | {dotted: bound}))
            return isinstance(look_up(job.as_submitted(), split_path(dotted)), int)
    return False


def _range_problems(study: StudySpec) -> Iterator[FieldProblem]:
    for dotted, dimension in study.search.items():
        check = _range_problem if dimension.choices is None else _choices_problem
        if problem := check(dimension):
            yield FieldProblem.at(("search", dotted), problem)


def _choices_problem(dimension: Dimension) -> str | None:
    if dimension != Dimension(choices=dimension.choices):
        return "has both choices and a range; keep one"
    spelled = [canonical(choice) for choice in dimension.extremes]
    return "must not list a choice twice" if len(set(spelled)) < len(spelled) else None


def _range_problem(dimension: Dimension) -> str | None:
    low, high, step = dimension.low, dimension.high, dimension.step
    if low is None or high is None:
        return "needs both low and high, or else choices"
    faults = {
        f"low, {low:g}, must be below high, {high:g}": low >= high,
        f"must lie between -{_LARGEST_BOUND} and {_LARGEST_BOUND}": max(-low, high)
        > _LARGEST_BOUND,
        "low must be above 0 on a logarithmic scale": dimension.log and low <= 0,
        "cannot have both log and step; list the values instead": dimension.log and step,
        "step must not be longer than the range": step and dimension.size < 2,
        "step is too fine; leave it out": step and dimension.size > _LARGEST_BOUND,
        "takes whole numbers, so low, high and step must be whole": dimension.integer
        and (low % 1 or high % 1 or (step or 1) % 1),
    }
    return next((fault for fault, applies in faults.items() if applies), None)


def _conflicts(study: StudySpec, limits: Limits) -> Iterator[FieldProblem]:
    if not study.job.evaluation.enabled:
        yield FieldProblem.at(["job", "evaluation", "enabled"], "must be true, to score each job")
    if not study.search:
        for name in _ONLY_IN_A_SEARCH:
            if name in study.model_fields_set:
                yield FieldProblem.at([name], "needs search, which says what to try")
    if sum(len(each.choices or ()) for each in study.search.values()) > MAX_CHOICES:
        yield FieldProblem.at(["search"], f"may list at most {MAX_CHOICES} choices in all")
    if reused := sorted({*study.seed_list} & {*study.confirmation_seed_list}):
        detail = f"must be fresh, but {reused[0]} is also in seeds"
        yield FieldProblem.at(["confirmation_seeds"], detail)
    if study.sampler.name == "grid" and study.combinations > MAX_TRIALS:
        yield _grid_problem(study)
    elif study.job_count > limits.max_study_jobs:
        yield FieldProblem.at(
            ["trials" if study.search else "seeds"],
            f"comes to {study.job_count:,} jobs, and the limit is {limits.max_study_jobs:,} "
            "(RLYARD_MAX_STUDY_JOBS)",
        )


def _grid_problem(study: StudySpec) -> FieldProblem:
    for dotted, dimension in study.search.items():
        if not (dimension.choices or dimension.step or dimension.integer):
            return FieldProblem.at(("search", dotted), "needs choices or a step, to be in a grid")
    detail = f"a grid may have at most {MAX_TRIALS:,} points; for more, use random or tpe"
    return FieldProblem.at(["search"], detail)
