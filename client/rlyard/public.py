"""The names that `rlyard` offers."""

from importlib.metadata import version

from rlyard.client import Client
from rlyard.errors import (
    AccessError,
    ApiError,
    ConflictError,
    EvaluationFailedError,
    InvalidRequestError,
    JobFailedError,
    LimitError,
    NotFoundError,
    RlyardError,
    StudyFailedError,
    UnavailableError,
    UnreachableError,
)
from rlyard.evaluation import Evaluation
from rlyard.job import Job
from rlyard.policies import load_policy
from rlyard.study import Study
from rlyard.updates import Update
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.studies.records import StudyState

__version__ = version("rlyard")

__all__ = [
    "AccessError",
    "ApiError",
    "Client",
    "ConflictError",
    "Evaluation",
    "EvaluationFailedError",
    "InvalidRequestError",
    "Job",
    "JobFailedError",
    "JobState",
    "LimitError",
    "NotFoundError",
    "RlyardError",
    "Study",
    "StudyFailedError",
    "StudyState",
    "UnavailableError",
    "UnreachableError",
    "Update",
    "load_policy",
]
