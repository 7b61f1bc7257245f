"""Any error, as the refusal that a caller is given."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rlyard_schemas.errors import FieldProblem, RefusalCode, RefusalError, SpecError
from rlyard_schemas.spec.validation import describe
from rlyard_store.database import DatabaseFullError, DatabaseUnavailableError
from rlyard_store.disk import is_out_of_space
from rlyard_store.objects import StorageError, StorageFullError

log = logging.getLogger(__name__)

OUTAGES = (DatabaseUnavailableError, StorageError)


def refusal_for(error: Exception) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, OUTAGES):
        part = "object storage" if isinstance(error, StorageError) else "database"
        log.warning("The %s failed: %s", part, error)
        if isinstance(error, DatabaseFullError | StorageFullError):
            detail = f"The disk that holds the {part} is full. Delete a job, or free space on it."
            return RefusalError(RefusalCode.DISK_FULL, detail)
        return RefusalError(RefusalCode.UNAVAILABLE, f"The {part} is unavailable. Try again soon.")
    return RefusalError(RefusalCode.INTERNAL, "rlyard met an error of its own. Its log says more.")


@contextmanager
def needing_temporary_space() -> Iterator[None]:
    """Refuse a request for which the temporary folder has no room."""
    detail = "The disk that holds the API's temporary folder (TMPDIR) is full. Free space on it."
    try:
        tempfile.gettempdir()
    except FileNotFoundError:  # It tries to write in each folder that might do.
        raise RefusalError(RefusalCode.DISK_FULL, detail) from None
    try:
        yield
    except OSError as error:
        if not is_out_of_space(error):
            raise
        log.warning("The disk that holds %s is full.", tempfile.gettempdir())
        raise RefusalError(RefusalCode.DISK_FULL, detail) from error


def parameter_problem(place: Sequence[str | int], found: Mapping[str, Any]) -> FieldProblem:
    """Word one of Pydantic's errors about a request's parameter."""
    is_unknown = found["type"] == "extra_forbidden"
    detail = "is not a parameter of this route" if is_unknown else describe(found)
    return FieldProblem.at(place, detail)


@contextmanager
def blaming(*setting: str) -> Iterator[None]:
    """Make whatever is not found the fault of the setting that names it."""
    try:
        yield
    except RefusalError as error:
        if error.code != RefusalCode.NOT_FOUND:
            raise
        raise SpecError(FieldProblem.at(setting, error.detail)) from None
