"""When a file that no row names must stay: during a backup, and for RLYARD_KEEP_DELETED_DAYS.

A backup commits its hold before it takes its snapshot, and whoever deletes a file looks for holds
after the commit that dropped its row. So a file that the snapshot names is never deleted.
"""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Self

import sqlalchemy as sa

from rlyard_store.database import (
    DAY_SECONDS,
    Database,
    DatabaseUnavailableError,
    Now,
    insert_if_new,
)
from rlyard_store.ids import new_id
from rlyard_store.settings import Settings
from rlyard_store.tables.backups import deleted_files, file_holds, file_retention

log = logging.getLogger(__name__)

HOLD_SECONDS = 600.0
_RENEWALS_PER_HOLD = 20
_KEYS_AT_ONCE = 1000

_IS_LIVE = file_holds.c.expires_at > Now()
_IS_HELD = sa.select(sa.exists().where(_IS_LIVE))
_DAYS = sa.select(sa.func.coalesce(sa.func.max(file_retention.c.days), 0.0))


class Hold:
    """Stops every process from deleting files. If its own process dies, it soon expires."""

    def __init__(self, database: Database) -> None:
        self._database, self._id = database, new_id("hold")
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="hold", daemon=True)

    def __enter__(self) -> Self:
        with self._database.write(urgent=True) as connection:
            connection.execute(file_holds.delete().where(~_IS_LIVE))
            until = Now() + HOLD_SECONDS
            connection.execute(file_holds.insert().values(id=self._id, expires_at=until))
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._renewer.join()
        with suppress(DatabaseUnavailableError), self._database.write(urgent=True) as connection:
            connection.execute(file_holds.delete().where(file_holds.c.id == self._id))

    def renew(self) -> bool:
        """False if it has expired, which is for good."""
        statement = file_holds.update().where(file_holds.c.id == self._id, _IS_LIVE)
        with self._database.write(urgent=True) as connection:
            renewed = connection.execute(statement.values(expires_at=Now() + HOLD_SECONDS))
            return bool(renewed.rowcount)

    def _keep_renewing(self) -> None:
        while not self._ended.wait(HOLD_SECONDS / _RENEWALS_PER_HOLD):
            with suppress(DatabaseUnavailableError):
                self.renew()


def is_held(connection: sa.Connection) -> bool:
    return bool(connection.scalar(_IS_HELD))


def days_kept(connection: sa.Connection, settings: Settings) -> float:
    return max(connection.scalar(_DAYS) or 0.0, settings.keep_deleted_days)


def must_files_stay(database: Database, settings: Settings) -> bool:
    """If the database cannot say, they must."""
    with suppress(DatabaseUnavailableError), database.read() as connection:
        return days_kept(connection, settings) > 0 or is_held(connection)
    return True


def share_setting(connection: sa.Connection, settings: Settings) -> None:
    """Record RLYARD_KEEP_DELETED_DAYS, if it is set, so that a process without it obeys it too."""
    recorded = connection.scalar(_DAYS)
    if "keep_deleted_days" not in settings.model_fields_set:
        if recorded:
            last = "as RLYARD_KEEP_DELETED_DAYS last said. Set it to 0 to end that"
            log.info("Deleted files stay for %g days, %s.", recorded, last)
    elif recorded != settings.keep_deleted_days:
        record_days(connection, settings.keep_deleted_days)


def record_days(connection: sa.Connection, days: float) -> None:
    connection.execute(file_retention.delete())
    if days:
        connection.execute(file_retention.insert().values(days=days))


def days_since_found(connection: sa.Connection) -> dict[str, float]:
    """For each file that `note_deleted` was given."""
    days = (Now() - deleted_files.c.found_at) / DAY_SECONDS
    return dict(iter(connection.execute(sa.select(deleted_files.c.key, days))))


def note_deleted(database: Database, keys: Collection[str]) -> None:
    """Start their time. Another process may be noting the same ones."""
    for batch in _batches(keys):
        with database.write() as connection:
            statement = insert_if_new(connection, deleted_files).values(found_at=Now())
            connection.execute(statement, [{"key": key} for key in batch])


def forget_deleted(database: Database, keys: Collection[str]) -> None:
    for batch in _batches(keys):
        with database.write() as connection:
            connection.execute(deleted_files.delete().where(deleted_files.c.key.in_(batch)))


def _batches(keys: Collection[str]) -> Iterator[list[str]]:
    ordered = sorted(keys)  # So that two processes lock rows in the same order.
    return (ordered[n : n + _KEYS_AT_ONCE] for n in range(0, len(ordered), _KEYS_AT_ONCE))
