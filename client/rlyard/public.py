"""The names that `rlyard` offers."""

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
    NotInstalledError,
    RlyardError,
    StudyFailedError,
    UnavailableError,
    UnreachableError,
)
from rlyard.evaluation import Evaluation
from rlyard.installation import installed_version
from rlyard.job import Job
from rlyard.policies import load_policy
from rlyard.study import Study
from rlyard.updates import Update
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.studies.records import StudyState

__version__ = installed_version()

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
    "NotInstalledError",
    "RlyardError",
    "Study",
    "StudyFailedError",
    "StudyState",
    "UnavailableError",
    "UnreachableError",
    "Update",
    "load_policy",
]
