"""Projects: their shares and limits, and what they have used."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel, Field

from rlyard_schemas.records.queries import Parameters
from rlyard_schemas.spec.fields import COUNT, NUMBER, Block
from rlyard_schemas.spec.job import Priority


class ProjectSettings(Block):
    weight: Annotated[float, Field(ge=0.001, le=1_000_000), NUMBER] = Field(
        1.0, description="Its share of the workers, relative to the other projects that want them."
    )
    max_running_jobs: Annotated[int, Field(ge=0, le=1_000_000), COUNT] | None = Field(
        None, description="Evaluations and studies' jobs count. 0 holds the whole project."
    )
    max_priority: Priority | None = Field(None, description="The highest that it may ask for.")
    keep_days: Annotated[float, Field(gt=0, le=100_000), NUMBER] | None = Field(
        None, description="Finished jobs, studies and evaluations are deleted after this long."
    )


class Usage(BaseModel):
    cpu_hours: float = Field(description="Reserved CPUs, times the hours that they were held.")
    gpu_hours: float = Field(description="The same for GPUs. Deleting a job changes neither.")
    running_jobs: int = Field(description="At this moment, with evaluations.")
    queued_jobs: int


class Project(BaseModel):
    name: str
    weight: float
    max_running_jobs: int | None
    max_priority: int | None
    keep_days: float | None
    usage: Usage


class ProjectList(BaseModel):
    projects: list[Project]


class UsageQuery(Parameters):
    since: date | None = Field(None, description="The first day whose hours count, in UTC.")
    until: date | None = Field(None, description="The last.")
