"""Projects."""

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_store import projects
from rlyard_store.store import Store


def require_priority(connection: sa.Connection, project: str, priority: int) -> None:
    limit = projects.get(connection, project).max_priority
    if limit is not None and priority > limit:
        detail = f"must be at most {limit}, which is the max_priority of the project {project}"
        raise SpecError(FieldProblem.at(["priority"], detail))


class Projects:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller
