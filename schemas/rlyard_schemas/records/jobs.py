"""A job, its life cycle, and the records that it leaves."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from rlyard_schemas.errors import Fault, FieldProblem, storable
from rlyard_schemas.spec.ambiguities import ambiguities
from rlyard_schemas.spec.fields import Block, Steps

CappedPriority = Annotated[
    int | None,
    Field(description="Set if its project's `max_priority` has replaced the spec's priority."),
]
CreatedBy = Annotated[
    str | None,
    Field(description="The key's name, or the token's subject. Null if the service had no keys."),
]


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        """Whether the job will move on without being asked to."""
        return self in (JobState.QUEUED, JobState.RUNNING)

    @property
    def finished(self) -> bool:
        return self in (JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED)


TRANSITIONS: dict[JobState, set[JobState]] = {
    JobState.QUEUED: {JobState.RUNNING, JobState.PAUSED, JobState.CANCELLED},
    JobState.RUNNING: set(JobState) - {JobState.RUNNING},
    JobState.PAUSED: {JobState.QUEUED, JobState.CANCELLED},
    JobState.SUCCEEDED: {JobState.QUEUED},
    JobState.FAILED: {JobState.QUEUED},
    JobState.CANCELLED: {JobState.QUEUED},
}


class StopReason(StrEnum):
    """The setting that ended a job: `total_steps`, or a rule under `stop`."""

    TOTAL_STEPS = "total_steps"
    EVAL_RETURN = "eval_return"
    OBJECTIVE = "objective"
    SECONDS = "seconds"
    PATIENCE = "patience"


class JobWarning(BaseModel):
    """Something that did not stop a job, but may make its results mislead."""

    code: str = Field(description="Stable.")
    message: Annotated[str, AfterValidator(storable)]


class Summary(BaseModel):
    best_eval_return: float | None = Field(
        None, description="Of the best checkpoint, which `evaluation.objective` picks if it is set."
    )
    last_eval_return: float | None = None
    best_objective: float | None = Field(None, description="Null without `evaluation.objective`.")
    last_objective: float | None = None
    random_return: float | None = Field(
        None, description="What random actions earn in the episodes of an evaluation."
    )
    choice: str | None = Field(None, description="What `algorithm: auto` chose, and why.")
    steps_per_second: float | None = Field(
        None,
        description="Over the whole run: evaluations and checkpoints count, start-up does not.",
    )
    stop_reason: StopReason | None = Field(None, description="Null until training has ended.")
    warnings: list[JobWarning] = []


class Job(BaseModel):
    id: str
    name: str | None
    project: str
    labels: dict[str, str]
    study_id: str | None = Field(description="The study that made it.")
    state: JobState
    waiting_reason: str | None = Field(description="Why a queued job has not started.")
    spec: dict[str, Any] = Field(description="The submitted settings, spelled in full.")
    resolved: dict[str, Any] | None = Field(
        description="Every setting in force, known from the first start. It can be submitted again."
    )
    step: int
    total_steps: int | None = Field(description="Null until a preset supplies it, if left out.")
    attempt: int = Field(description="0 before the first start, then one more at each start.")
    retries: int = Field(description="Restarts after a fault of the machine.")
    device: str | None
    backend: str | None
    resumed_exactly: bool | None = Field(
        description="Whether the run equals one that was never interrupted. Null until it resumes."
    )
    versions: dict[str, str] = Field(description="Of the libraries in the latest attempt.")
    summary: Summary
    error: Fault | None
    capped_priority: CappedPriority = None
    created_by: CreatedBy = None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobPage(BaseModel):
    jobs: list[Job]
    next_page_token: str | None
    total: int | None = Field(None, description="Of all pages. Null without `count`.")


class Validation(BaseModel):
    """The answer to `validate_only`."""

    spec: dict[str, Any] = Field(description="The spec as a job would keep it.")
    warnings: list[FieldProblem] = Field(
        [], description="Valid settings that may not mean what they seem to."
    )

    @classmethod
    def of(cls, spec: dict[str, Any]) -> "Validation":
        return cls(spec=spec, warnings=ambiguities(spec))


class ResumeRequest(Block):
    total_steps: Steps | None = Field(None, description="A new total, above the job's step.")


class Event(BaseModel):
    """A change of state."""

    id: int = Field(description="Rises within a job.")
    time: datetime
    state: JobState
    attempt: int
    reason: str
    resumed_from_step: int | None = Field(
        description="Set when an attempt resumes. Metrics past this step have been dropped."
    )


class EventList(BaseModel):
    events: list[Event]


class LogLine(BaseModel):
    id: int = Field(description="Rises within a job.")
    time: datetime
    attempt: int
    text: str


class LogPage(BaseModel):
    lines: list[LogLine]
    next_after: int | None = Field(description="Pass as `after` for more. Null on the last page.")


class Checkpoint(BaseModel):
    id: str
    step: int
    attempt: int
    eval_return: float | None = Field(description="Null unless evaluated at this very step.")
    objective: float | None = Field(None, description="That evaluation's `evaluation.objective`.")
    best: bool
    latest: bool
    size_bytes: int
    created_at: datetime


class CheckpointList(BaseModel):
    checkpoints: list[Checkpoint]
