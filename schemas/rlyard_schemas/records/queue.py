"""The jobs and evaluations that wait for a worker."""

from pydantic import BaseModel, Field

from rlyard_schemas.evaluations.records import EvaluationSummary
from rlyard_schemas.records.jobs import Job

SHOWN_OF_QUEUE = 50


class Queue(BaseModel):
    length: int = Field(description="How many queued jobs and evaluations the caller may see.")
    jobs: list[Job] = Field(
        description=f"The first {SHOWN_OF_QUEUE}, by priority, then their projects' shares, then "
        "age. A worker passes over those that it cannot run."
    )
    positions: list[int] = Field(
        [],
        description="The place of each of `jobs` among those of every project, from 1. While "
        "several projects wait, it is an estimate.",
    )
    total_length: int = Field(0, description="How many are queued, in every project.")
    evaluations: list[EvaluationSummary] = Field([], description="Those that wait in this queue.")
    evaluation_positions: list[int] = Field([], description="As `positions`, for `evaluations`.")
