"""Routes for studies."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rlyard_api.rest.dependencies import Document, Id, IdempotencyKey, Use
from rlyard_api.rest.openapi import document_body
from rlyard_schemas.records.queries import SubmitQuery
from rlyard_schemas.studies.queries import (
    ComparisonQuery,
    CurveQuery,
    StudyDeletionQuery,
    StudyQuery,
)
from rlyard_schemas.studies.records import (
    Comparison,
    Curve,
    Study,
    StudyPage,
    StudyValidation,
    TrialList,
)
from rlyard_schemas.studies.spec import StudySpec

router = APIRouter(prefix="/v1/studies", tags=["studies"])

_EXAMPLE = {"job": {"algorithm": "a2c", "env": "CartPole-v1"}, "seeds": 5}


@router.post(
    "",
    status_code=201,
    response_model=Study,
    responses={
        200: {"model": StudyValidation, "description": "With `validate_only`: it is valid."}
    },
    openapi_extra=document_body(StudySpec, _EXAMPLE, required=True),
)
def create_study(
    use: Use,
    body: Document,
    response: Response,
    query: Annotated[SubmitQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Study | Response:
    """Run a job on several seeds, or search its settings. The body is JSON or YAML."""
    if query.validate_only:
        return Response(use.studies.validate(body).model_dump_json(), media_type="application/json")
    study = use.studies.submit(body, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{study.id}"
    return study


@router.get("")
def list_studies(use: Use, query: Annotated[StudyQuery, Query()]) -> StudyPage:
    """Newest first."""
    return use.studies.page(query)


@router.get("/{study_id}")
def get_study(use: Use, study_id: Id) -> Study:
    return use.studies.get(study_id)


@router.delete("/{study_id}", status_code=204)
def delete_study(use: Use, study_id: Id, query: Annotated[StudyDeletionQuery, Query()]) -> None:
    """Delete a study that is not running. Its jobs stay, unless `delete_jobs` is set."""
    use.studies.delete(study_id, query.delete_jobs)


@router.post("/{study_id}/cancel")
def cancel_study(use: Use, study_id: Id) -> Study:
    """Stop it and its jobs at once. The scores so far stay."""
    return use.studies.cancel(study_id)


@router.get("/{study_id}/trials")
def list_trials(use: Use, study_id: Id) -> TrialList:
    return use.studies.trials(study_id)


@router.get("/{study_id}/curve")
def get_study_curve(use: Use, study_id: Id, query: Annotated[CurveQuery, Query()]) -> Curve:
    """One metric over the study's seeds, or over a trial's."""
    return use.studies.curve(study_id, query)


@router.get("/{study_id}/comparison")
def compare_studies(
    use: Use, study_id: Id, query: Annotated[ComparisonQuery, Query()]
) -> Comparison:
    """The probability that this study improves on another."""
    return use.studies.compare(study_id, query.baseline)
