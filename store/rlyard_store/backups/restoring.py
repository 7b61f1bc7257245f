"""Restoring a backup into a database that holds no data, of either kind and on any storage.

The files go first, and then all the rows in one transaction, so no process ever sees a part.
They go under the target's own id, never the source's. So the two may share a bucket, and an API or
a worker that is already running on the target carries on.
"""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import IO

import sqlalchemy as sa

from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.jobs import JobState
from rlyard_store import audit, expiry, keeping, projects
from rlyard_store.backups import archive, rows
from rlyard_store.backups.archive import BackupError, Reader
from rlyard_store.backups.files import overlapped, spool
from rlyard_store.compaction import compact
from rlyard_store.database import SCHEMA_REVISION, Database, Now, Row
from rlyard_store.ids import new_id
from rlyard_store.objects import Objects
from rlyard_store.scheduling import leases
from rlyard_store.settings import Settings
from rlyard_store.store import wrong_storage
from rlyard_store.tables.audit import audit_entries
from rlyard_store.tables.backups import unfinished_restores
from rlyard_store.tables.integrations import counters, deliveries, webhooks
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.operations import api_keys, deployment
from rlyard_store.tables.projects import share_ledger

Migrate = Callable[[sa.Connection, str], None]  # It runs the migrations up to a revision.

# What a service makes by being started is not data.
_NOT_DATA = rows.LOCAL_TABLES | {deployment.name, counters.name, share_ledger.name}
_IS_DATA = {
    api_keys.name: sa.column("name") != "bootstrap",
    audit_entries.name: sa.column("target").not_in(sa.select(api_keys.c.id)),
}


def restore(
    backup: Reader,
    settings: Settings,
    migrate: Migrate,
    *,
    with_webhooks: bool = True,
    with_keep_days: bool = True,
) -> int:
    """Returns how many studies, jobs and evaluations are already past their `keep_days`."""
    if backup.header.revision > SCHEMA_REVISION:
        raise BackupError(
            f"The backup has schema {backup.header.revision}, and this rlyard knows up to "
            f"{SCHEMA_REVISION}. Upgrade rlyard."
        )
    with closing(Database(settings.database_url, patient=True)) as database:
        objects = _prepare(database, settings, migrate)
        with keeping.Hold(database):
            _upload_files(backup, objects)
            with _empty_target(database) as connection:
                _replace_rows(connection, backup, settings, migrate)
                if not with_webhooks:
                    _drop_webhooks(connection)
                if not with_keep_days:
                    _clear_keep_days(connection)
                _requeue_running_jobs(connection, backup.header.created_at.timestamp())
                expired = len(expiry.old_studies(connection)) + len(expiry.old_jobs(connection))
                details = {"backed_up_at": backup.header.created_at.isoformat()}
                audit.record(
                    connection, audit.LOCAL, Action.SERVICE_RESTORE, "service", None, details
                )
        compact(database)
    return expired


def _prepare(database: Database, settings: Settings, migrate: Migrate) -> Objects:
    """Check the target, and leave it migrated and marked so that no process starts on it."""
    database.check_schema(allow_older=True)
    own_id, marked_at = secrets.token_hex(6), None
    if database.revision():
        _refuse_data(database)
        with database.read() as connection:
            query = sa.select(deployment.c.id, deployment.c.storage_marked_at)
            own_id, marked_at = connection.execute(query).one()
    objects = Objects(settings.storage_url, own_id)
    if marked_at and not objects.is_marked():
        raise wrong_storage(settings, own_id)
    objects.mark()
    with _empty_target(database) as connection:
        migrate(connection, SCHEMA_REVISION)
        connection.execute(deployment.update().values(id=own_id))
        connection.execute(unfinished_restores.insert().values(id=new_id("restore")))
    compact(database)  # This rewrites a new SQLite file, which is quick while it is empty.
    return objects


def _tables_with_data(connection: sa.Connection) -> list[str]:
    def has_data(table: sa.Table) -> bool:
        found = table.select().where(_IS_DATA.get(table.name, sa.true()))
        return table.name not in _NOT_DATA and bool(connection.scalar(sa.select(found.exists())))

    return sorted(table.name for table in rows.our_tables(connection) if has_data(table))


def _refuse_data(database: Database) -> None:
    with database.read() as connection:
        if not (used := _tables_with_data(connection)):
            return
        is_marked = sa.inspect(connection).has_table(unfinished_restores.name) and bool(
            connection.scalar(sa.select(unfinished_restores.select().exists()))
        )
    if is_marked:  # A running API has taken work since a restore began, and must be able to go on.
        with database.write() as connection:
            connection.execute(unfinished_restores.delete())
    raise BackupError(
        f"The database already holds data ({', '.join(used)}), so nothing was restored. "
        "Restore into a new --home, or a new database."
    )


@contextmanager
def _empty_target(database: Database) -> Iterator[sa.Connection]:
    """A transaction that has the database to itself, and has found no data in it."""
    with database.alter() as connection:
        rows.allow_pauses(connection)
        if not (used := _tables_with_data(connection)):
            yield connection
    if used:
        _refuse_data(database)
        raise BackupError("The database is in use, so nothing was restored.")


def _upload_files(backup: Reader, objects: Objects) -> None:
    def extracted() -> Iterator[tuple[str, IO[bytes]]]:
        for key, content in backup.members(archive.OBJECTS):
            shutil.copyfileobj(content, copy := spool())
            yield key, copy

    def upload(member: tuple[str, IO[bytes]]) -> None:
        key, copy = member
        with copy:
            size = copy.tell()
            copy.seek(0)
            objects.put(key, copy, size)

    for _ in overlapped(upload, extracted()):
        pass


def _replace_rows(
    connection: sa.Connection, backup: Reader, settings: Settings, migrate: Migrate
) -> None:
    """Load the rows at the backup's revision, and migrate them. The target keeps its own id."""
    own_id = connection.execute(sa.select(deployment.c.id)).scalar_one()
    own_keys = connection.execute(api_keys.select()).all()
    own_entries = connection.execute(audit_entries.select()).all()
    days = keeping.days_kept(connection, settings)
    if backup.header.revision != SCHEMA_REVISION:
        for table in reversed(rows.our_tables(connection)):
            table.drop(connection)
        connection.exec_driver_sql("DELETE FROM alembic_version")
        migrate(connection, backup.header.revision)
    _load_tables(connection, backup)
    migrate(connection, SCHEMA_REVISION)
    connection.execute(deployment.update().values(id=own_id, storage_marked_at=Now()))
    connection.execute(unfinished_restores.delete())
    keeping.record_days(connection, days)
    for key in own_keys:
        _keep_key(connection, key, [entry for entry in own_entries if entry.target == key.id])


def _load_tables(connection: sa.Connection, backup: Reader) -> None:
    tables = {t.name: t for t in rows.our_tables(connection) if t.name not in rows.LOCAL_TABLES}
    for table in reversed(tables.values()):
        connection.execute(table.delete())
    for member, content in backup.members(archive.TABLES):
        if (name := member.removesuffix(archive.TABLE_SUFFIX)) not in tables:
            raise BackupError(f"The backup's table {name} does not fit its schema revision.")
        rows.load(connection, tables[name], content)


def _keep_key(connection: sa.Connection, key: Row, entries: list[Row]) -> None:
    """Without the target's bootstrap key, a backup that has no keys would open it to everyone."""
    if not connection.scalar(sa.select(sa.exists().where(api_keys.c.hash == key.hash))):
        connection.execute(api_keys.insert().values(key._asdict()))
        for entry in entries:
            values = {name: value for name, value in entry._asdict().items() if name != "serial"}
            connection.execute(audit_entries.insert().values(values))


def _drop_webhooks(connection: sa.Connection) -> None:
    connection.execute(deliveries.delete())  # SQLite does not cascade while tables may be altered.
    connection.execute(webhooks.delete())


def _clear_keep_days(connection: sa.Connection) -> None:
    for name, settings in projects.with_rows(connection).items():
        if settings.keep_days is not None:
            projects.update(connection, name, {"keep_days": None})
            details = {"keep_days": {"from": settings.keep_days, "to": None}}
            audit.record(connection, audit.LOCAL, Action.PROJECT_UPDATE, name, name, details)


def _requeue_running_jobs(connection: sa.Connection, backed_up_at: float) -> None:
    """Their leases end at the backup, so that their projects' hours do too."""
    outlasting = jobs.update().where(jobs.c.lease_expires_at > backed_up_at)
    connection.execute(outlasting.values(lease_expires_at=backed_up_at))
    running = jobs.select().where(jobs.c.state == JobState.RUNNING.value).order_by(jobs.c.serial)
    for job in connection.execute(running).all():
        leases.hand_back(connection, job, "Restored from a backup.")
