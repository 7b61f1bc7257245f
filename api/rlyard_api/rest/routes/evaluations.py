"""Routes for evaluations."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rlyard_api.rest.dependencies import Document, Id, IdempotencyKey, Use
from rlyard_api.rest.openapi import document_body
from rlyard_api.rest.routes.exports import CsvResponse
from rlyard_api.rest.routes.results import attachment
from rlyard_api.service.evaluations.episodes_csv import episodes_csv
from rlyard_schemas.evaluations.queries import EvaluationQuery
from rlyard_schemas.evaluations.records import Evaluation, EvaluationPage, EvaluationValidation
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.records.jobs import LogPage
from rlyard_schemas.records.queries import LogQuery, SubmitQuery

router = APIRouter(prefix="/v1/evaluations", tags=["evaluations"])

_EXAMPLE = {"env": "CartPole-v1", "policies": {"chance": "random"}}


@router.post(
    "",
    status_code=201,
    response_model=Evaluation,
    responses={
        200: {"model": EvaluationValidation, "description": "With `validate_only`: it is valid."}
    },
    openapi_extra=document_body(EvaluationRequest, _EXAMPLE, required=True),
)
def create_evaluation(
    use: Use,
    body: Document,
    response: Response,
    query: Annotated[SubmitQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Evaluation | Response:
    """Play several policies on several scenarios, on the same seeds. The body is JSON or YAML."""
    if query.validate_only:
        answer = use.evaluations.validate(body)
        return Response(answer.model_dump_json(), media_type="application/json")
    evaluation = use.evaluations.submit(body, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{evaluation.id}"
    return evaluation


@router.get("")
def list_evaluations(use: Use, query: Annotated[EvaluationQuery, Query()]) -> EvaluationPage:
    """Newest first, without their figures."""
    return use.evaluations.page(query)


@router.get("/{evaluation_id}")
def get_evaluation(use: Use, evaluation_id: Id) -> Evaluation:
    """Poll it until `state` is neither `queued` nor `running`."""
    return use.evaluations.get(evaluation_id)


@router.delete("/{evaluation_id}", status_code=204)
def delete_evaluation(use: Use, evaluation_id: Id) -> None:
    """Delete an evaluation that is not running."""
    use.evaluations.delete(evaluation_id)


@router.post("/{evaluation_id}/cancel")
def cancel_evaluation(use: Use, evaluation_id: Id) -> Evaluation:
    """Stop at once. The results so far stay."""
    return use.evaluations.cancel(evaluation_id)


@router.get("/{evaluation_id}/logs")
def get_evaluation_logs(
    use: Use, evaluation_id: Id, query: Annotated[LogQuery, Query()]
) -> LogPage:
    """All that its environments and controllers have printed, oldest first."""
    return use.evaluations.logs(evaluation_id, query)


@router.get("/{evaluation_id}/episodes.csv", response_class=CsvResponse)
def export_episodes(use: Use, evaluation_id: Id) -> Response:
    """Every episode behind its results, with a column for each metric."""
    lines = episodes_csv(*use.evaluations.episodes(evaluation_id))
    return CsvResponse(lines, headers=attachment(f"{evaluation_id}.csv"))
