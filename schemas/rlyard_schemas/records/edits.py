"""Changing what a job is called."""

from pydantic import Field

from rlyard_schemas.errors import invalid_parameter
from rlyard_schemas.limits import MAX_LABELS
from rlyard_schemas.spec.fields import Block
from rlyard_schemas.spec.job import LabelKey, LabelValue, Name


class JobEdit(Block):
    """A JSON merge patch: what is left out stays, and null removes."""

    name: Name | None = None
    labels: dict[LabelKey, LabelValue | None] | None = Field(
        None, description="Labels to set. One that is null is removed."
    )

    def applied_to(
        self, name: str | None, labels: dict[str, str]
    ) -> tuple[str | None, dict[str, str]]:
        given = self.model_fields_set
        merged = {} if "labels" in given and self.labels is None else labels | (self.labels or {})
        kept = {key: value for key, value in merged.items() if value is not None}
        if len(kept) > MAX_LABELS:
            detail = f"would come to {len(kept):,}, and the limit is {MAX_LABELS}"
            raise invalid_parameter("labels", detail)
        return self.name if "name" in given else name, kept
