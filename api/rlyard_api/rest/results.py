"""Routes that read what a job has produced."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from rlyard_api.rest.dependencies import Id, Use
from rlyard_schemas.jobs import CheckpointList, EventList, LogPage
from rlyard_schemas.metrics import Metrics, Sample, spell
from rlyard_schemas.queries import LogQuery, MetricQuery, MetricRange
from rlyard_schemas.serving import VideoList

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"])


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


class VideoResponse(Response):
    media_type = "video/mp4"


@router.get("/metrics")
def get_metrics(use: Use, job_id: Id, query: Annotated[MetricQuery, Query()]) -> Metrics:
    """A name with no points yet is left out. `"NaN"` and `"Infinity"` travel as text."""
    return use.results.metrics(job_id, query)


@router.get("/metrics.csv", response_class=CsvResponse)
def export_metrics(use: Use, job_id: Id, query: Annotated[MetricRange, Query()]) -> Response:
    """Every raw point, as `step,time,name,value`."""
    pages = use.results.sample_pages(job_id, query)
    first = next(pages)  # So that an unknown job is a 404, and not a broken download.
    return CsvResponse(_csv(chain([first], pages)), headers=attachment(f"{job_id}.csv"))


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


def _csv(pages: Iterable[list[Sample]]) -> Iterator[str]:
    yield "step,time,name,value\n"
    for page in pages:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            (sample.step, sample.time, name, spell(value))
            for sample in page
            for name, value in sample.values.items()
        )
        yield text.getvalue()
