"""What a version must pass before an alias moves to it."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_api.service.evaluations.evidence import Contender, evidence_from, require_no_worse
from rlyard_api.service.registry.finding import reference_of
from rlyard_api.service.registry.spaces import differences
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.evaluations.records import Evidence
from rlyard_schemas.records.policies import MoveRequest, PolicySpaces
from rlyard_schemas.spec.job import EnvSpec, EvaluationSpec
from rlyard_schemas.spec.objective import measure_objective
from rlyard_store import jobs
from rlyard_store.database import Row
from rlyard_store.kinds import Kind

_MOST_DIFFERENCES = 5


class Findings(NamedTuple):
    remarks: list[str]  # Sentences for the alias's history.
    forced: bool
    evidence: Evidence | None = None


def check_move(
    connection: sa.Connection, caller: Caller, request: MoveRequest, new: Row, old: Row | None
) -> Findings:
    """`force` overrides what would break a caller, and never an evaluation that was named."""
    hazards = list(_hazards(new, old))
    if hazards and not request.force:
        advice = "Its callers would break. To move the alias all the same, set force."
        raise RefusalError(RefusalCode.WRONG_STATE, " ".join([*hazards, advice]))
    remarks = [f"Forced, though {hazard}" for hazard in hazards]
    if not request.evaluation:
        if given := [name for name in ("metric", "goal", "margin") if getattr(request, name)]:
            raise invalid_parameter(given[0], "only goes with evaluation")
        return Findings(remarks, forced=bool(hazards))
    measure = request.model_dump(include={"metric", "goal", "margin"})
    ours, theirs = _contender(new), _contender(old) if old else None
    shown = require_no_worse(
        connection, caller, request.evaluation, new=ours, old=theirs, **measure
    )
    evaluation = jobs.get(connection, request.evaluation, kind=Kind.EVALUATION)
    if evaluation.project != new.project:  # Its figures would go to those who may not see it.
        detail = f"must be in the project {new.project}, as {new.name} is, not {evaluation.project}"
        raise invalid_parameter("evaluation", detail)
    evidence = evidence_from(connection, evaluation, ours.sha256)
    return Findings([*remarks, shown], bool(hazards), evidence)


def _hazards(new: Row, old: Row | None) -> Iterator[str]:
    if new.error:
        yield f"{reference_of(new)} cannot be served. {new.error['message'].removesuffix('.')}."
    if old and (found := differences(PolicySpaces(**old.spaces), PolicySpaces(**new.spaces))):
        listed = "; ".join(found[:_MOST_DIFFERENCES])
        yield f"{reference_of(new)} has other spaces than {reference_of(old)}: {listed}."


def _contender(version: Row) -> Contender:
    contender = Contender(reference_of(version), version.files[POLICY_FILE]["sha256"])
    if not (objective := EvaluationSpec(**version.spec["evaluation"]).objective):
        return contender
    metric = measure_objective(EnvSpec(**version.spec["env"]), objective).name
    return contender._replace(objective=(metric, objective.goal))
