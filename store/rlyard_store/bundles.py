"""The bundles that have been uploaded, who may use them, and when they were last wanted."""

from collections.abc import Collection

import sqlalchemy as sa

from rlyard_store.database import Now
from rlyard_store.objects import StoredFile
from rlyard_store.tables.artifacts import bundle_projects, bundles
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.policies import policy_versions
from rlyard_store.tables.studies import studies

ALL_BUNDLES = "bundles"

_OF_JOB = jobs.c.spec["bundle"].as_string()


def file_of(connection: sa.Connection, bundle_id: str) -> StoredFile | None:
    file = connection.scalar(sa.select(bundles.c.file).where(bundles.c.id == bundle_id))
    return StoredFile(**file) if file else None


def touch(connection: sa.Connection, bundle_id: str) -> bool:
    """Note that it is wanted, which also locks its row. False if there is no such bundle."""
    statement = bundles.update().where(bundles.c.id == bundle_id).values(used_at=Now())
    return bool(connection.execute(statement).rowcount)


def put(connection: sa.Connection, bundle_id: str, file: StoredFile) -> None:
    """A file that this replaces is left to the sweeper, since a worker may be reading it."""
    values = {"file": file._asdict(), "used_at": Now()}
    replacing = bundles.update().where(bundles.c.id == bundle_id).values(values)
    if not connection.execute(replacing).rowcount:
        connection.execute(bundles.insert().values(id=bundle_id, **values))


def show_to(connection: sa.Connection, bundle_id: str, project: str | None) -> None:
    """The caller has locked the bundle's row."""
    if project and not connection.scalar(sa.select(_was_uploaded(bundle_id, project))):
        connection.execute(bundle_projects.insert().values(bundle=bundle_id, project=project))


def is_visible(connection: sa.Connection, bundle_id: str, project: str | None) -> bool:
    """To a key that is tied to `project`: what such a key has uploaded, and what it has used."""
    if project is None:
        return True
    is_run = sa.exists().where(jobs.c.project == project, bundle_id == _OF_JOB)
    versions = policy_versions.c
    is_published = sa.exists().where(versions.bundle == bundle_id, versions.project == project)
    signs = (_was_uploaded(bundle_id, project), is_published, is_run)
    return any(connection.scalar(sa.select(each)) for each in signs)


def named_by_work(connection: sa.Connection) -> set[str]:
    """By any job or version of a policy, or by a study that may yet make one."""
    of_studies = sa.select(studies.c.bundle).where(studies.c.finished_at.is_(None))
    named = sa.union(sa.select(_OF_JOB), sa.select(policy_versions.c.bundle), of_studies)
    return set(filter(None, connection.scalars(named)))


def forget_unused(connection: sa.Connection, named: Collection[str], seconds: float) -> set[str]:
    """Delete the rows of those that have not been wanted for so long. Returns their keys."""
    for bundle_id in sorted(named):  # So the time runs from the deletion of the last job.
        touch(connection, bundle_id)
    statement = bundles.delete().where(bundles.c.used_at < Now() - seconds)
    return {file["key"] for file in connection.scalars(statement.returning(bundles.c.file))}


def _was_uploaded(bundle_id: str, project: str) -> sa.Exists:
    columns = bundle_projects.c
    return sa.exists().where(columns.bundle == bundle_id, columns.project == project)
