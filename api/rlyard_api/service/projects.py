"""Projects: setting their shares and limits, and reading what they have used."""

from collections.abc import Collection

import sqlalchemy as sa

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_schemas.errors import (
    FieldProblem,
    RefusalCode,
    RefusalError,
    SpecError,
    invalid_parameter,
)
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.projects import Project, ProjectList, ProjectSettings, Usage, UsageQuery
from rlyard_store import projects
from rlyard_store.scheduling import queue, usage
from rlyard_store.store import Store


def require_priority(connection: sa.Connection, project: str, priority: int) -> None:
    limit = projects.get(connection, project).max_priority
    if limit is not None and priority > limit:
        detail = f"must be at most {limit}, which is the max_priority of the project {project}"
        raise SpecError(FieldProblem.at(["priority"], detail))


class Projects:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def all(self, query: UsageQuery) -> ProjectList:
        """Those that have settings, jobs or hours, by name."""
        self._caller.require(Scope.READ)
        own = self._caller.project
        with self._store.database.read() as connection:
            return ProjectList(projects=_present(connection, [own] if own else None, query))

    def get(self, name: str, query: UsageQuery) -> Project:
        self._caller.require(Scope.READ)
        self._caller.require_project(name)
        with self._store.database.read() as connection:
            return _present(connection, [name], query)[0]

    def update(self, name: str, settings: ProjectSettings, *, keep_others: bool) -> Project:
        """Without `keep_others`, a setting that was left out goes back to its default."""
        self._require_admin_of_all()
        wanted = settings.model_dump(exclude_unset=keep_others)
        with self._store.database.write() as connection:
            before = projects.lock(connection, name).model_dump()
            if changes := {key: value for key, value in wanted.items() if value != before[key]}:
                projects.update(connection, name, changes)
                details = {key: {"from": before[key], "to": changes[key]} for key in changes}
                audit.record(connection, self._caller, Action.PROJECT_UPDATE, name, name, details)
        with self._store.database.read() as connection:  # Adding up hours holds up no writer.
            [project] = _present(connection, [name], UsageQuery())
            waiting = queue.kinds(connection)
        for needs_gpu in waiting:  # A higher limit may let some start.
            self._store.broker.wake(needs_gpu)
        return project

    def _require_admin_of_all(self) -> None:
        self._caller.require(Scope.ADMIN)
        if self._caller.project:
            detail = "Only an admin of all projects may set a project's share and limits."
            raise RefusalError(RefusalCode.FORBIDDEN, detail)


def _present(
    connection: sa.Connection, names: Collection[str] | None, query: UsageQuery
) -> list[Project]:
    """None stands for all."""
    if query.since and query.until and query.until < query.since:
        raise invalid_parameter("until", f"must not be before since, {query.since}")
    settings = projects.with_rows(connection)
    hours = usage.hours(connection, query.since, query.until)
    running = projects.count_jobs(connection, JobState.RUNNING)
    queued = projects.count_jobs(connection, JobState.QUEUED)

    def present(name: str) -> Project:
        cpu, gpu = hours.get(name, (0.0, 0.0))
        used = Usage(
            cpu_hours=cpu, gpu_hours=gpu, running_jobs=running[name], queued_jobs=queued[name]
        )
        return Project(name=name, usage=used, **dict(settings.get(name, ProjectSettings())))

    return list(map(present, names or sorted({*settings, *hours, *projects.with_jobs(connection)})))
