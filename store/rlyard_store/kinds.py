"""What a row of `jobs` is, and what it is called."""

from enum import StrEnum
from typing import Any

from rlyard_store.database import Row


class Kind(StrEnum):
    JOB = "job"
    EVALUATION = "evaluation"


def naming_of(job: Row) -> dict[str, Any]:
    """Its `name` and `labels`. Its spec keeps those that it was submitted with."""
    submitted = {"name": job.spec.get("name"), "labels": job.spec.get("labels", {})}
    return job.naming or submitted
