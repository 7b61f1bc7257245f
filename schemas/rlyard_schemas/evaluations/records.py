"""An evaluation and what it found."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, Field

from rlyard_schemas.errors import Fault
from rlyard_schemas.records.jobs import CappedPriority, CreatedBy, JobState, JobWarning

RETURN = "return"


class Ending(StrEnum):
    TERMINATED = "terminated"
    TRUNCATED = "truncated"  # By a time limit.
    LOST = "lost"  # To a fault of the environment, within `env.max_restarts`.


class PlayedEpisode(BaseModel):
    seed: int
    ending: Ending
    length: int | None = Field(description="Null if it was lost.")
    values: dict[str, float] = Field(description="`return` and each `info/KEY` that it gave.")


class Estimate(BaseModel):
    """A mean over episodes, with its 95% interval."""

    policy: str
    scenario: str
    metric: str = Field(description="`return` or `info/KEY`.")
    mean: float
    low: float | None = Field(description="Null with only one episode.")
    high: float | None
    episodes: int = Field(description="Those that gave this metric.")


class Result(Estimate):
    lowest_tenth: float = Field(description="The mean of the lowest tenth of the episodes.")
    highest_tenth: float
    worst_tenth: float | None = Field(
        description="One of those two, for the return and for the first trained policy's "
        "objective. Of another figure it is not known which way is better."
    )


class Difference(Estimate):
    """A policy minus the baseline, episode by episode."""

    verdict: Literal["higher", "lower", "same", "unclear"] = Field(
        description="`same` if every episode was, and `unclear` if the interval holds 0."
    )


class Failure(BaseModel):
    """Why one policy has no result in one scenario."""

    policy: str
    scenario: str
    error: Fault


class Player(BaseModel):
    """What one of `policies` meant when the evaluation was submitted."""

    name: str
    kind: Literal["job", "policy", "entry_point", "random"]
    project: str | None = Field(None, description="Of its job or its named policy.")
    job_id: str | None = None
    checkpoint_id: str | None = None
    version: str | None = Field(None, description="Of a named policy, as `name@3`.")
    entry_point: str | None = None
    sha256: str | None = Field(None, description="Of its policy file.")


class EvaluationSummary(BaseModel):
    """An evaluation without its figures."""

    id: str
    name: str | None
    project: str
    labels: dict[str, str]
    state: JobState
    waiting_reason: str | None = Field(description="Why a queued one has not started.")
    spec: dict[str, Any] = Field(description="The settings, with what the first policy supplied.")
    policies: list[Player] = Field(description="In the order given.")
    scenarios: list[str] = Field(description="In the order given.")
    baseline: str
    episodes_played: int
    total_episodes: int
    attempt: int
    error: Fault | None = Field(
        description="Set only if it has no result at all, or was cut short."
    )
    capped_priority: CappedPriority = None
    created_by: CreatedBy = None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Evaluation(EvaluationSummary):
    """Its lists grow as each policy finishes each scenario."""

    results: list[Result]
    differences: list[Difference]
    failures: list[Failure]
    warnings: list[JobWarning]


class Evidence(BaseModel):
    """What one evaluation found of one policy."""

    id: str = Field(description="The evaluation's.")
    name: str | None
    finished_at: datetime
    policy: str = Field(description="The name that it played under.")
    baseline: str
    results: list[Result]
    differences: list[Difference]
    failures: list[Failure]


class EvaluationPage(BaseModel):
    evaluations: list[EvaluationSummary]
    next_page_token: str | None
    total: int | None = Field(None, description="Of all pages. Null without `count`.")


class EvaluationValidation(BaseModel):
    """The answer to `validate_only`."""

    spec: dict[str, Any] = Field(description="The settings as an evaluation would keep them.")
