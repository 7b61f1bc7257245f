"""The parameters of requests about evaluations."""

from pydantic import Field

from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.queries import Parameters, Text


class EvaluationQuery(Parameters):
    state: list[JobState] = Field([], description="Repeat it to accept several.")
    project: Text | None = None
    name: Text | None = Field(
        None, description="Part of its id, name, environment, project, labels or policies."
    )
    page_size: int = Field(50, ge=1, le=100)
    page_token: Text | None = Field(None, description="The last page's `next_page_token`.")
    count: bool = Field(False, description="Also give `total`.")
