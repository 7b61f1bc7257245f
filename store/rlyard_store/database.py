"""Connections, transactions and the database's clock, on SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from rlyard_store.engines import create_engine
from rlyard_store.settings import SetupError

SCHEMA_REVISION = "0004"

_SETUP_LOCK = int.from_bytes(b"rlyard")

Row = sa.Row[*tuple[Any, ...]]


class DatabaseUnavailableError(Exception):
    """The database did not answer. If this came from a commit, the commit may have happened."""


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

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees one moment of the database."""
        snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction("BEGIN" if self.is_sqlite else snapshot)

    def write(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that commits when the block ends without an error."""
        # In SQLite, a reader that turns writer fails at once if another has written; this waits.
        return self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else None)

    def write_alone(self) -> AbstractContextManager[sa.Connection]:
        """Like `write`, but no two processes are ever inside at once."""
        lock = f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})"
        return self.write() if self.is_sqlite else self._transaction(lock)

    @contextmanager
    def alter(self) -> Iterator[sa.Connection]:
        """Like `write_alone`, for changes to tables.

        SQLite alters a table by copying and dropping it, and with foreign keys on, that drop would
        delete every row that refers to it. The switch works only outside a transaction.
        """
        if not self.is_sqlite:
            with self.write_alone() as connection:
                yield connection
            return
        with self._transaction("PRAGMA foreign_keys = OFF") as connection:
            connection.detach()  # So that nothing else gets it from the pool.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise SetupError(f"The migration would orphan rows of {orphan[0]}, and was undone.")

    def revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            found: str | None = connection.scalar(
                sa.text("SELECT version_num FROM alembic_version")
            )
            return found

    def check_schema(self, *, allow_older: bool = False) -> None:
        """Revisions are zero-padded numbers, so they compare as text."""
        revision = self.revision()
        if revision is not None and revision > SCHEMA_REVISION:
            raise SetupError(
                f"The database has schema {revision}, and this rlyard knows up to "
                f"{SCHEMA_REVISION}. Upgrade rlyard."
            )
        if revision != SCHEMA_REVISION and not allow_older:
            raise SetupError("The database's schema is missing or old. Run `rlyard migrate`.")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, opening: str | None) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if opening:
                    connection.exec_driver_sql(opening)
                yield connection
        except sa.exc.TimeoutError as error:
            raise DatabaseUnavailableError("every connection to it is busy") from error
        except sa.exc.DBAPIError as error:
            if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
                raise DatabaseUnavailableError(str(error.orig).partition("\n")[0]) from error
            raise
