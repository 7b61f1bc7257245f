"""What the client raises."""

from rlyard_schemas.errors import Problem
from rlyard_schemas.evaluations.records import Evaluation
from rlyard_schemas.records.jobs import Job
from rlyard_schemas.studies.records import Study


class RlyardError(Exception):
    """The base of them all."""


class UnreachableError(RlyardError):
    """No service was found, or it did not answer."""


class NotInstalledError(RlyardError, ImportError):
    """This needs a part of rlyard that is not installed. The message says how to add it."""


class ApiError(RlyardError):
    """The service refused a request. `code` is stable, and `errors` point at single values."""

    request_id: str | None = None  # Finds the request in the service's log.
    retry_after: int | None = None  # In seconds, if the service said.

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status, self.code, self.errors = problem.status, problem.code, problem.errors

    def __str__(self) -> str:
        return self.problem.detail


class InvalidRequestError(ApiError):
    """The spec or another argument is not valid."""


class AccessError(ApiError):
    """The key is missing, unknown or revoked, or does not allow this."""


class NotFoundError(ApiError):
    """There is no such job, study, checkpoint or the like."""


class ConflictError(ApiError):
    """The job's or the study's state does not allow this."""


class LimitError(ApiError):
    """The key makes too many requests, or the project's queue is full."""


class UnavailableError(ApiError):
    """The service, or something that it needs for this, is down for now."""


class JobFailedError(RlyardError):
    """A job that was waited for has failed. `job.error` says why."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return f"Job {self.job.id} failed: {self.job.error and self.job.error.message}"


class StudyFailedError(RlyardError):
    """A study that was waited for has ended without a result. `study.error` says why."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.study = study

    def __str__(self) -> str:
        return f"Study {self.study.id} failed: {self.study.error and self.study.error.message}"


class EvaluationFailedError(RlyardError):
    """An evaluation that was waited for has failed. `evaluation.error` says why."""

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation)
        self.evaluation = evaluation

    def __str__(self) -> str:
        error = self.evaluation.error
        return f"Evaluation {self.evaluation.id} failed: {error and error.message}"


def error_for(problem: Problem) -> ApiError:
    kinds = {
        401: AccessError,
        403: AccessError,
        404: NotFoundError,
        409: ConflictError,
        413: InvalidRequestError,
        422: InvalidRequestError,
        429: LimitError,
        502: UnavailableError,
        503: UnavailableError,
        504: UnavailableError,
    }
    return kinds.get(problem.status, ApiError)(problem)
