"""The parameters of requests about studies."""

from pydantic import Field

from rlyard_schemas.metrics import Metric
from rlyard_schemas.records.queries import Parameters, Text
from rlyard_schemas.studies.records import StudyState
from rlyard_schemas.studies.spec import MAX_TRIALS


class StudyQuery(Parameters):
    state: list[StudyState] = Field([], description="Repeat it to accept several.")
    project: Text | None = None
    page_size: int = Field(50, ge=1, le=100)
    page_token: Text | None = Field(None, description="The last page's `next_page_token`.")
    count: bool = Field(False, description="Also give `total`.")


class CurveQuery(Parameters):
    metric: Text = Field(
        Metric.EVAL_RETURN_MEAN.value,
        description="Left out, it is `eval/objective` for a study whose job has an objective.",
    )
    trial: int | None = Field(
        None,
        ge=0,
        lt=MAX_TRIALS,
        description="A trial's number. By default, the seeds that the study's `summary` is of.",
    )
    max_points: int = Field(200, ge=2, le=1000)


class ComparisonQuery(Parameters):
    baseline: Text = Field(description="The id of the study to compare with.")


class StudyDeletionQuery(Parameters):
    delete_jobs: bool = Field(False, description="Also delete its jobs, with their policies.")
