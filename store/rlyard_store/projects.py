"""Projects' settings. A project needs no row: without one, it has the defaults."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.projects import ProjectSettings
from rlyard_store.database import Row, insert_if_new
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.projects import projects

_NAMED = projects.select().where(projects.c.name == sa.bindparam("name"))


def get(connection: sa.Connection, name: str) -> ProjectSettings:
    row = connection.execute(_NAMED, {"name": name}).one_or_none()
    return _settings_in(row) if row else ProjectSettings()


def lock(connection: sa.Connection, name: str) -> ProjectSettings:
    """Every change begins here. A new project gets its row."""
    connection.execute(insert_if_new(connection, projects).values(name=name))
    return _settings_in(connection.execute(_NAMED.with_for_update(), {"name": name}).one())


def update(connection: sa.Connection, name: str, changes: dict[str, Any]) -> None:
    connection.execute(projects.update().where(projects.c.name == name).values(changes))


def with_rows(connection: sa.Connection) -> dict[str, ProjectSettings]:
    return {row.name: _settings_in(row) for row in connection.execute(projects.select())}


def with_jobs(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(jobs.c.project).distinct()))


def count_jobs(connection: sa.Connection, state: JobState) -> Counter[str]:
    query = sa.select(jobs.c.project, sa.func.count()).where(jobs.c.state == state.value)
    return Counter(dict(connection.execute(query.group_by(jobs.c.project)).all()))


def _settings_in(row: Row) -> ProjectSettings:
    return ProjectSettings(**{name: getattr(row, name) for name in ProjectSettings.model_fields})
