"""Routes that submit, find and steer jobs."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from rlyard_api.rest.dependencies import Document, JobId, Use
from rlyard_api.rest.openapi import document_body
from rlyard_schemas.jobs import Job, JobPage, ResumeRequest, Validation
from rlyard_schemas.queries import JobQuery, SubmitQuery
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.validation import read_request, read_spec

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_EXAMPLE = {"algorithm": "a2c", "env": "CartPole-v1"}


@router.post(
    "",
    status_code=201,
    response_model=Job,
    responses={200: {"model": Validation, "description": "With `validate_only`: it is valid."}},
    openapi_extra=document_body(JobSpec, _EXAMPLE, required=True),
)
def create_job(
    service: Use,
    body: Document,
    response: Response,
    query: Annotated[SubmitQuery, Query()],
    idempotency_key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            min_length=1,
            max_length=255,
            description="Sent again with the same spec, it gives the same job.",
        ),
    ] = None,
) -> Job | Response:
    """Queue a job. The body is JSON or YAML."""
    spec = read_spec(body)
    if query.validate_only:
        answer = Validation(spec=spec.as_submitted())
        return Response(answer.model_dump_json(), media_type="application/json")
    job = service.jobs.submit(spec, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.get("")
def list_jobs(service: Use, query: Annotated[JobQuery, Query()]) -> JobPage:
    """Newest first."""
    return service.jobs.page(query)


@router.get("/{job_id}")
def get_job(service: Use, job_id: JobId) -> Job:
    return service.jobs.get(job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(service: Use, job_id: JobId) -> None:
    """Delete a job that is not running, with its metrics, log and checkpoints."""
    service.jobs.delete(job_id)


@router.post("/{job_id}/cancel")
def cancel_job(service: Use, job_id: JobId) -> Job:
    """Stop at once. The checkpoints made so far stay."""
    return service.jobs.cancel(job_id)


@router.post("/{job_id}/pause")
def pause_job(service: Use, job_id: JobId) -> Job:
    """Save a checkpoint and free the slot. A running job becomes `paused` once it has saved."""
    return service.jobs.pause(job_id)


@router.post(
    "/{job_id}/resume",
    openapi_extra=document_body(ResumeRequest, {"total_steps": 400_000}, required=False),
)
def resume_job(service: Use, job_id: JobId, body: Document) -> Job:
    """Queue a paused or finished job again, to carry on from its latest checkpoint."""
    return service.jobs.resume(job_id, read_request(body, ResumeRequest).total_steps)
