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


def admit_study(submission: Submission, source: bytes | str, limits: Limits) -> StudySpec:
    """The checks that need no database."""
    study = read_study(source, limits)
    with _blaming_the_job():
        return study.model_copy(update={"job": submission.admit(_text(study.job.as_submitted()))})


def validate_study(submission: Submission, admitted: StudySpec) -> StudySpec:
    with _blaming_the_job():
        study = admitted.model_copy(update={"job": submission.complete(admitted.job)})
    for params in _corners(study) if study.search else ():
        try:
            submission.admit(_text(study.job_with(params)))
        except SpecError as error:
            raise SpecError(*(_blame(params, problem) for problem in error.errors)) from None
    return study


def admit_job(submission: Submission, settings: dict[str, Any]) -> JobSpec:
    return submission.validate(_text(settings))


@contextmanager
def _blaming_the_job() -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise under("job", error) from None


def _text(settings: dict[str, Any]) -> str:
    return json.dumps(settings, ensure_ascii=False, separators=(",", ":"))


def _corners(study: StudySpec) -> Iterator[Params]:
    """Every combination of choices and ends of ranges or, if that is too many, each at least once.

    A combination that is not among these is still checked, when its trial comes.
    """
    extremes = {path: dimension.extremes for path, dimension in study.search.items()}
    if math.prod(map(len, extremes.values())) <= _MOST_CORNERS:
        for values in product(*extremes.values()):
            yield dict(zip(extremes, values, strict=True))
        return
    first = {path: values[0] for path, values in extremes.items()}
    for path, values in extremes.items():
        yield from (first | {path: value} for value in values)
    yield {path: values[-1] for path, values in extremes.items()}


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
