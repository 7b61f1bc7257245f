"""Routes that submit, find and steer jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rlyard_api.rest.dependencies import Document, Id, IdempotencyKey, TheService, Use
from rlyard_api.rest.openapi import document_body
from rlyard_schemas.records.edits import JobEdit
from rlyard_schemas.records.jobs import Job, JobPage, ResumeRequest, Validation
from rlyard_schemas.records.queries import JobQuery, SubmitQuery
from rlyard_schemas.spec.drafts import Draft, DraftRequest
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.validation import read_request

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_EXAMPLE = {"algorithm": "a2c", "env": "CartPole-v1"}
_EDIT = {"name": "with varied years", "labels": {"stage": "review", "draft": None}}
_DRAFT = {"fields": {"env.kwargs": "g=9.81", "network.hidden": "64, 64"}}


@router.post(
    "",
    status_code=201,
    response_model=Job,
    responses={200: {"model": Validation, "description": "With `validate_only`: it is valid."}},
    openapi_extra=document_body(JobSpec, _EXAMPLE, required=True),
)
def create_job(
    use: Use,
    body: Document,
    response: Response,
    query: Annotated[SubmitQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Job | Response:
    """Queue a job. The body is JSON or YAML."""
    if query.validate_only:
        answer = Validation.of(use.submission.validate(body).as_submitted())
        return Response(answer.model_dump_json(), media_type="application/json")
    job = use.submission.submit(body, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.post("/draft", openapi_extra=document_body(DraftRequest, _DRAFT, required=False))
def read_draft(use: Use, body: Document) -> Draft:
    """Read an unfinished job file, or a form's fields, into a spec. Nothing is checked or kept."""
    return use.submission.read_draft(body)


@router.get("")
def list_jobs(use: Use, query: Annotated[JobQuery, Query()]) -> JobPage:
    """Newest first."""
    return use.jobs.page(query)


@router.get("/{job_id}")
def get_job(use: Use, job_id: Id) -> Job:
    """Poll it until `state` is neither `queued` nor `running`, or follow its stream."""
    return use.jobs.get(job_id)


@router.patch("/{job_id}", openapi_extra=document_body(JobEdit, _EDIT, required=True))
def update_job(use: Use, service: TheService, job_id: Id, body: Document) -> Job:
    """Change its name or labels, in any state. Its `spec` stays as it was submitted."""
    return use.jobs.edit(job_id, read_request(body, JobEdit, service.limits))


@router.delete("/{job_id}", status_code=204)
def delete_job(use: Use, job_id: Id) -> None:
    """Delete a job that is not running, with its metrics, log and checkpoints."""
    use.jobs.delete(job_id)


@router.post("/{job_id}/cancel")
def cancel_job(use: Use, job_id: Id) -> Job:
    """Stop at once. The checkpoints made so far stay."""
    return use.jobs.cancel(job_id)


@router.post("/{job_id}/pause")
def pause_job(use: Use, job_id: Id) -> Job:
    """Save a checkpoint and free the slot. A running job becomes `paused` once it has saved."""
    return use.jobs.pause(job_id)


@router.post(
    "/{job_id}/resume",
    openapi_extra=document_body(ResumeRequest, {"total_steps": 400_000}, required=False),
)
def resume_job(use: Use, service: TheService, job_id: Id, body: Document) -> Job:
    """Queue a paused or finished job again, to carry on from its latest checkpoint."""
    return use.jobs.resume(job_id, read_request(body, ResumeRequest, service.limits).total_steps)
