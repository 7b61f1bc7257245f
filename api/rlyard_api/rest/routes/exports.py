"""Routes that give every raw point of a job's metrics."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from rlyard_api.rest.dependencies import Id, Use
from rlyard_api.rest.routes.results import attachment
from rlyard_api.service.spreadsheets import as_text, csv_lines
from rlyard_schemas.metrics import Sample, spell
from rlyard_schemas.records.queries import MetricRange

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"])


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


class JsonLinesResponse(StreamingResponse):
    media_type = "application/jsonl"


@router.get("/metrics.csv", response_class=CsvResponse)
def export_metrics_csv(use: Use, job_id: Id, query: Annotated[MetricRange, Query()]) -> Response:
    """Every raw point, as `step,time,name,value`."""
    return CsvResponse(_csv(_pages(use, job_id, query)), headers=attachment(f"{job_id}.csv"))


@router.get("/metrics.jsonl", response_class=JsonLinesResponse)
def export_metrics(use: Use, job_id: Id, query: Annotated[MetricRange, Query()]) -> Response:
    """Every raw point, as one `{step, time, values}` to a line."""
    pages = _pages(use, job_id, query)
    lines = ("".join(f"{sample.model_dump_json()}\n" for sample in page) for page in pages)
    return JsonLinesResponse(lines, headers=attachment(f"{job_id}.jsonl"))


def _pages(use: Use, job_id: str, query: MetricRange) -> Iterator[list[Sample]]:
    pages = use.results.sample_pages(job_id, query)
    return chain([next(pages)], pages)  # So that an unknown job is a 404, not a broken download.


def _csv(pages: Iterable[list[Sample]]) -> Iterator[str]:
    yield "step,time,name,value\n"
    name_as_text = cache(as_text)
    for page in pages:
        yield csv_lines(
            (sample.step, sample.time, name_as_text(name), spell(value))
            for sample in page
            for name, value in sample.values.items()
        )
