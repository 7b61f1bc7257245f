"""A study, its trials and its results."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from rlyard_schemas.errors import Fault, FieldProblem
from rlyard_schemas.metrics import Reading
from rlyard_schemas.records.jobs import CreatedBy

Interval = tuple[float, float]


class StudyState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        return self == StudyState.RUNNING


class TrialState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PRUNED = "pruned"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunState(StrEnum):
    """A job's state, or `pending` while the study has not yet made the job."""

    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def finished(self) -> bool:
        return self in (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)


class Run(BaseModel):
    """One seed of one trial. Once it has finished, nothing that befalls its job changes it."""

    seed: int
    job_id: str | None = Field(description="Null if no job has been made. It may since be deleted.")
    job_deleted: bool = Field(False, description="Its score stays, but its curves have gone.")
    state: RunState
    step: int
    score: float | None = Field(
        description="The last evaluation's objective, or else its return, if it has succeeded."
    )
    error: Fault | None = Field(description="Why it failed.")


class Trial(BaseModel):
    """One setting, on every seed."""

    number: int = Field(description="From 0, in the order of making.")
    state: TrialState
    params: dict[str, Any] = Field(description="The value of each searched path.")
    score: float | None = Field(description="The mean over its seeds, if it has succeeded.")
    reason: str | None = Field(description="Why it was pruned, failed or was cancelled.")
    runs: list[Run]
    created_at: datetime
    finished_at: datetime | None


class TrialList(BaseModel):
    trials: list[Trial] = Field(description="Best first, and then those without a score by number.")


class StudySummary(BaseModel):
    """The scores of the seeds that have succeeded, and a count of those that have not."""

    mean: float | None
    iqm: float | None = Field(description="The interquartile mean: of the middle half.")
    interval: Interval | None = Field(
        description="A 95% bootstrap interval of `mean`. Null with fewer than two scores."
    )
    iqm_interval: Interval | None = Field(description="The same of `iqm`.")
    succeeded: int
    failed: int
    cancelled: int
    unfinished: int


class StudyProgress(BaseModel):
    jobs_finished: int = Field(description="With those that a stopped trial will never make.")
    jobs_succeeded: int = Field(0, description="Those of them that gave a score.")
    jobs_total: int
    trials: dict[TrialState, int] = Field(description="How many are in each state.")
    trials_total: int


class BestTrial(BaseModel):
    number: int
    params: dict[str, Any]
    search_score: float = Field(description="Too good on average, since it was picked as best.")
    job: dict[str, Any] = Field(description="A job spec with these values, ready to submit.")


class Study(BaseModel):
    id: str
    name: str | None
    project: str
    state: StudyState
    waiting_reason: str | None = Field(description="Why none of its jobs is running.")
    spec: dict[str, Any] = Field(description="Its settings in full. It can be submitted again.")
    job_ids: list[str] = Field(description="Of every job that it has made, oldest first.")
    progress: StudyProgress
    runs: list[Run] = Field(
        description="The seeds that `summary` is of. In a search: the winner's fresh seeds, and "
        "none until there is a winner."
    )
    summary: StudySummary
    best: BestTrial | None = Field(description="In a search: the best trial so far, or the winner.")
    error: Fault | None = Field(description="Why it failed.")
    created_by: CreatedBy = None
    created_at: datetime
    finished_at: datetime | None


class StudyPage(BaseModel):
    studies: list[Study]
    next_page_token: str | None
    total: int | None = Field(None, description="Of all pages. Null without `count`.")


class StudyValidation(BaseModel):
    """The answer to `validate_only`."""

    spec: dict[str, Any] = Field(description="The spec as a study would keep it.")
    jobs_total: int = Field(description="The most jobs that it would make.")
    warnings: list[FieldProblem] = Field(
        [], description="Valid settings that may not mean what they seem to."
    )


class Curve(BaseModel):
    """One metric over several seeds, in columns."""

    metric: str
    steps: list[int] = []
    mean: list[Reading] = []
    iqm: list[Reading] = []
    low: list[Reading] = Field([], description="With `high`, a 95% bootstrap interval of `mean`.")
    high: list[Reading] = []
    seed_counts: list[int] = Field([], description="How many seeds each point is of.")


class Comparison(BaseModel):
    study_id: str
    baseline_id: str
    probability_of_improvement: float = Field(
        description="That a seed of the study does better than one of the baseline. A tie is half."
    )
    interval: Interval | None = Field(
        description="Its 95% bootstrap interval. Null unless each study has two scores or more."
    )
    summary: StudySummary
    baseline_summary: StudySummary
