"""Routes that read what a job has produced."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rlyard_api.rest.dependencies import Id, Use
from rlyard_schemas.metrics import Metrics
from rlyard_schemas.records.jobs import CheckpointList, EventList, LogPage
from rlyard_schemas.records.queries import LogQuery, MetricQuery
from rlyard_schemas.records.serving import VideoList

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"])


class VideoResponse(Response):
    media_type = "video/mp4"


@router.get("/metrics")
def get_metrics(use: Use, job_id: Id, query: Annotated[MetricQuery, Query()]) -> Metrics:
    """A name with no points yet is left out. `"NaN"` and `"Infinity"` travel as text."""
    return use.results.metrics(job_id, query)


@router.get("/logs")
def get_logs(use: Use, job_id: Id, query: Annotated[LogQuery, Query()]) -> LogPage:
    """All that the job has printed, oldest first."""
    return use.results.logs(job_id, query)


@router.get("/events")
def list_events(use: Use, job_id: Id) -> EventList:
    """Each change of state with its reason, oldest first."""
    return use.results.events(job_id)


@router.get("/checkpoints")
def list_checkpoints(use: Use, job_id: Id) -> CheckpointList:
    """Oldest first."""
    return use.results.checkpoints(job_id)


@router.get("/videos")
def list_videos(use: Use, job_id: Id) -> VideoList:
    """Oldest first. A job records them if `evaluation.video` is set."""
    return use.results.videos(job_id)


@router.get("/videos/{video_id}", response_class=VideoResponse)
def download_video(use: Use, job_id: Id, video_id: Id) -> Response:
    content = use.results.video(job_id, video_id)
    return VideoResponse(content, headers=attachment(f"{video_id}.mp4"))


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
