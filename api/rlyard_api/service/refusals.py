"""Any error, as the refusal that a caller is given."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from rlyard_schemas.errors import FieldProblem, RefusalCode, RefusalError
from rlyard_schemas.spec.validation import describe
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.objects import StorageError

log = logging.getLogger(__name__)

OUTAGES = (DatabaseUnavailableError, StorageError)


def refusal_for(error: Exception) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, OUTAGES):
        part = "object storage" if isinstance(error, StorageError) else "database"
        log.warning("The %s failed: %s", part, error)
        return RefusalError(RefusalCode.UNAVAILABLE, f"The {part} is unavailable. Try again soon.")
    return RefusalError(RefusalCode.INTERNAL, "rlyard met an error of its own. Its log says more.")


def parameter_problem(place: Sequence[str | int], found: Mapping[str, Any]) -> FieldProblem:
    """Word one of Pydantic's errors about a request's parameter."""
    is_unknown = found["type"] == "extra_forbidden"
    detail = "is not a parameter of this route" if is_unknown else describe(found)
    return FieldProblem.at(place, detail)
