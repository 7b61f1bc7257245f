"""The names that policies are published under. A name with no version left is not shown."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_store.database import Now, Row, insert_if_new
from rlyard_store.tables.policies import policies, policy_versions

_ITS_VERSIONS = policy_versions.c.policy == policies.c.serial
_IN_USE = policies.select().where(sa.exists().where(_ITS_VERSIONS))
# Built once, since each request for actions runs it.
_CALLED = _IN_USE.where(policies.c.name == sa.bindparam("name")).order_by(policies.c.project)


def called(connection: sa.Connection, name: str) -> Sequence[Row]:
    """One for each project that has the name."""
    return connection.execute(_CALLED, {"name": name}).all()


def lock(connection: sa.Connection, name: str, project: str) -> Row:
    """Every change to a name's versions or aliases begins here. A new name gets its row."""
    query = policies.select().where(policies.c.name == name, policies.c.project == project)
    if not (policy := connection.execute(query.with_for_update()).one_or_none()):
        row = {"name": name, "project": project, "last_version": 0, "created_at": Now()}
        connection.execute(insert_if_new(connection, policies).values(row))
    return policy or connection.execute(query.with_for_update()).one()


def take_number(connection: sa.Connection, policy: Row, created_by: str | None) -> int:
    """The next version's. The caller has locked the name, whose creator is its first version's."""
    number: int = policy.last_version + 1
    statement = policies.update().where(policies.c.serial == policy.serial)
    creator = created_by if number == 1 else policy.created_by
    connection.execute(statement.values(last_version=number, created_by=creator))
    return number


def newest_first(
    connection: sa.Connection, limit: int, before: int | None, project: str | None, part: str | None
) -> Sequence[Row]:
    """Each with its `latest_version`, `version_count` and `published_at`."""
    figures = {
        "latest_version": sa.func.max(policy_versions.c.version),
        "version_count": sa.func.count(policy_versions.c.version),
        "published_at": sa.func.max(policy_versions.c.published_at),
    }
    query = _IN_USE.add_columns(
        *(sa.select(each).where(_ITS_VERSIONS).label(name) for name, each in figures.items())
    )
    if before is not None:
        query = query.where(policies.c.serial < before)
    if project is not None:
        query = query.where(policies.c.project == project)
    if part:
        query = query.where(policies.c.name.icontains(part.strip(), autoescape=True))
    return connection.execute(query.order_by(policies.c.serial.desc()).limit(limit)).all()
