"""Connections, transactions and the database's clock, on SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from rlyard_store.disk import Disk
from rlyard_store.engines import create_engine
from rlyard_store.settings import SetupError

SCHEMA_REVISION = "0012"
DAY_SECONDS = 24 * 3600

# In SQLite, a reader that turns writer fails at once if another has written; this waits.
_BEGIN_WRITE = "BEGIN IMMEDIATE"
_SETUP_LOCK = int.from_bytes(b"rlyard")
# A worker that is frozen inside a transaction would keep its job's row locked. This is set in each
# transaction, since a pooler shares sessions out among its clients.
_IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
# A process may outlive a migration, as in a rolling upgrade, and must then leave the tables alone.
# Its lock and the migration's keep the two apart. The error's code makes this count as an outage.
_SCHEMA_FENCE = (
    "LOCK alembic_version IN ACCESS SHARE MODE; DO $$ BEGIN "
    f"IF (SELECT version_num FROM alembic_version) <> '{SCHEMA_REVISION}' THEN "
    "RAISE object_not_in_prerequisite_state USING MESSAGE = "
    "'it has been migrated for another version of rlyard, which must replace this process'; "
    "END IF; END $$"
)
# PostgreSQL does not tell its free space, but this makes it write a temporary file of 500 kB.
_SPILL = (
    "SET LOCAL work_mem = '64kB'; "
    "SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[500]))"
)
_SPILL_PERIOD_SECONDS = 30.0
_POSTGRESQL_DISK_FULL = "53100"

Row = sa.Row[*tuple[Any, ...]]


class DatabaseUnavailableError(Exception):
    """The database did not answer. If this came from a commit, the commit may have happened."""


class DatabaseFullError(DatabaseUnavailableError):
    """The database's disk is full, and nothing was written."""


class Now(FunctionElement[float]):
    """Seconds since the Unix epoch, by the one clock that every machine shares."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


def insert_if_new(connection: sa.Connection, table: sa.Table) -> sa.Insert:
    """An insert that skips a row whose key is taken, even by a transaction beside this one."""
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    return insert(table).on_conflict_do_nothing()


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


def fields_of(row: Row) -> dict[str, Any]:
    """A row's columns, with its times as datetimes."""
    return {
        name: as_datetime(value)
        if value is not None and (name == "time" or name.endswith("_at"))
        else value
        for name, value in row._asdict().items()
    }


class Database:
    def __init__(self, url: str, *, patient: bool = False) -> None:
        """`patient` lifts the time limit on statements, for migrations."""
        self._engine = create_engine(url, patient)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self.disk = Disk(Path(str(self._engine.url.database))) if self.is_sqlite else None
        self._has_room_until = 0.0
        self._fence: str | None = None  # Set once the schema has been found to be ours.
        if self.disk:  # The first connection makes a file, and the pool then keeps it open.
            with self._translated(), self.disk.lending_reserve():
                self._engine.connect().close()

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees one moment of the database."""
        snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction("BEGIN" if self.is_sqlite else snapshot)

    @contextmanager
    def write(self, *, urgent: bool = False) -> Iterator[sa.Connection]:
        """A transaction that commits when the block ends without an error.

        An `urgent` one works on a full disk too, from SQLite's reserve, and so must be small.
        """
        if self.disk and not urgent:
            self.check_room()
        try:
            with self._transaction(_BEGIN_WRITE if self.disk else None, urgent) as connection:
                yield connection
        finally:
            if self.disk and urgent:
                self.disk.is_full()  # Refills the reserve, before something else takes its space.

    def write_alone(self) -> AbstractContextManager[sa.Connection]:
        """Like an urgent `write`, but no two processes are ever inside at once. For setting up."""
        lock = f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})"
        return self._transaction(_BEGIN_WRITE if self.is_sqlite else lock, urgent=True)

    @contextmanager
    def alter(self) -> Iterator[sa.Connection]:
        """Like `write_alone`, for changes to tables.

        SQLite alters a table by copying and dropping it, and with foreign keys on, that drop would
        delete every row that refers to it. The switch works only outside a transaction.
        """
        if not self.is_sqlite:
            with self.write_alone() as connection:
                if sa.inspect(connection).has_table("alembic_version"):
                    connection.exec_driver_sql("LOCK alembic_version")  # See `_SCHEMA_FENCE`.
                yield connection
            return
        with self._transaction("PRAGMA foreign_keys = OFF", urgent=True) as connection:
            connection.detach()  # So that nothing else gets it from the pool.
            connection.exec_driver_sql(_BEGIN_WRITE)
            yield connection
            if orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise SetupError(f"The migration would orphan rows of {orphan[0]}, and was undone.")

    def run_outside_transaction(self, statement: str) -> None:
        with self._translated(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(statement)

    def check_room(self) -> None:
        if self.disk:
            if self.disk.is_full():
                raise self._full()
        elif time.monotonic() >= self._has_room_until:
            with self._transaction(_SPILL):
                self._has_room_until = time.monotonic() + _SPILL_PERIOD_SECONDS

    def is_full(self) -> bool:
        try:
            self.check_room()
        except DatabaseUnavailableError as error:
            return isinstance(error, DatabaseFullError)
        return False

    def revision(self) -> str | None:
        with self._transaction("BEGIN" if self.is_sqlite else None, fenced=False) as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            found: str | None = connection.scalar(
                sa.text("SELECT version_num FROM alembic_version")
            )
            return found

    def check_schema(self, *, allow_older: bool = False) -> None:
        """Refuse another version's schema: now and, on PostgreSQL, in each later transaction.

        Revisions are zero-padded numbers, so they compare as text.
        """
        revision = self.revision()
        if revision is not None and revision > SCHEMA_REVISION:
            raise SetupError(
                f"The database has schema {revision}, and this rlyard knows up to "
                f"{SCHEMA_REVISION}. Upgrade rlyard."
            )
        if revision != SCHEMA_REVISION and not allow_older:
            raise SetupError("The database's schema is missing or old. Run `rlyard migrate`.")
        if not allow_older:
            self._fence = _SCHEMA_FENCE

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(
        self, opening: str | None, urgent: bool = False, *, fenced: bool = True
    ) -> Iterator[sa.Connection]:
        room = self.disk.lending_reserve() if self.disk and urgent else nullcontext()
        with self._translated(), room, self._engine.begin() as connection:
            fence = self._fence if fenced else None
            statements = [opening] if self.is_sqlite else [opening, _IDLE_LIMIT, fence]
            connection.exec_driver_sql("; ".join(filter(None, statements)))
            yield connection

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.TimeoutError as error:
            raise DatabaseUnavailableError("every connection to it is busy") from error
        except sa.exc.DBAPIError as error:
            if self._is_for_lack_of_space(error.orig):
                self._has_room_until = 0.0
                raise self._full() from error
            if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
                raise DatabaseUnavailableError(str(error.orig).partition("\n")[0]) from error
            raise

    def _is_for_lack_of_space(self, error: BaseException | None) -> bool:
        if not self.disk:
            return getattr(error, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # SQLite has no word for a quota, or for no room to make a file.
        may_be = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        return (may_be and self.disk.refuses_writes()) or code == sqlite3.SQLITE_FULL

    def _full(self) -> DatabaseFullError:
        place = self.disk.database if self.disk else "PostgreSQL's data"
        return DatabaseFullError(f"the disk that holds {place} is full")
