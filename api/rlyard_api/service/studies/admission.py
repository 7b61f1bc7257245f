"""Holding a study's jobs to all that a job submitted by the same caller would meet."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from rlyard_api.service.submission import Submission
from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.limits import Limits
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.paths import split_path
from rlyard_schemas.studies.spec import Params, StudySpec
from rlyard_schemas.studies.validation import read_study, under

_MOST_CORNERS = 256
_MOST_CHECKED_VALUES = 100_000  # Over all corners, since each costs as much as its job is large.


def admit_study(submission: Submission, source: bytes | str, limits: Limits) -> StudySpec:
    """The checks that need no database."""
    study = read_study(source, limits)
    with _blaming_the_job():
        return study.model_copy(update={"job": submission.admit(_text(study.job.as_submitted()))})


def validate_study(submission: Submission, admitted: StudySpec) -> StudySpec:
    with _blaming_the_job():
        study = admitted.model_copy(update={"job": submission.complete(admitted.job)})
        submission.require_priority(study.job)
    checked = 0
    for params in _corners(study) if study.search else ():
        try:
            text = _text(study.job_with(params))
            job = submission.admit(text)
            if "priority" in params:
                submission.require_priority(job)
        except SpecError as error:
            raise SpecError(*(_blame(params, problem) for problem in error.errors)) from None
        checked += text.count(",")
        if checked > _MOST_CHECKED_VALUES:
            break
    return study


def admit_job(submission: Submission, settings: dict[str, Any]) -> JobSpec:
    """Its priority is not refused, since the study's was admitted. The caller caps it."""
    return submission.check(_text(settings))


@contextmanager
def _blaming_the_job() -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise under("job", error) from None


def _text(settings: dict[str, Any]) -> str:
    return json.dumps(settings, ensure_ascii=False, separators=(",", ":"))


def _corners(study: StudySpec) -> Iterator[Params]:
    """Each choice and each end of a range, and then, if they are few, their other combinations.

    A combination that is not tried here is still checked, when its trial comes.
    """
    extremes = {path: dimension.extremes for path, dimension in study.search.items()}
    sizes = [len(values) for values in extremes.values()]
    first = (0,) * len(sizes)
    corners = [
        (*first[:axis], index, *first[axis + 1 :])
        for index in range(max(sizes))
        for axis, size in enumerate(sizes)
        if index < size
    ]
    corners.append(tuple(size - 1 for size in sizes))
    if math.prod(sizes) <= _MOST_CORNERS:
        corners += product(*map(range, sizes))
    for corner in dict.fromkeys(corners):
        yield {path: extremes[path][index] for path, index in zip(extremes, corner, strict=True)}
    for path, dimension in study.search.items():
        if dimension.choices is None and 2 < dimension.size < math.inf:
            yield {**study.first_params, path: dimension.nth(1)}  # A setting may need multiples.


def _blame(params: Params, problem: FieldProblem) -> FieldProblem:
    """Point at the searched path that a job's problem lies on, or else name the combination."""
    for dotted in params:
        searched = FieldProblem.at(split_path(dotted), "").pointer
        if searched == problem.pointer:
            return FieldProblem.at(("search", dotted), problem.detail)
        shorter, longer = sorted((searched, problem.pointer), key=len)
        if shorter and longer.startswith(f"{shorter}/"):
            return FieldProblem.at(("search", dotted), str(problem))
    values = ", ".join(f"{path}={json.dumps(value)[:60]}" for path, value in params.items())
    return FieldProblem.at(["search"], f"with {values}: {problem}")
