"""Connections, transactions and the database's clock."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from rlyard_store.settings import SetupError

SCHEMA_REVISION = "0001"

_BUSY_SECONDS = 15

Row = sa.Row[*tuple[Any, ...]]


class Now(FunctionElement[float]):
    """Seconds since the Unix epoch, by the one clock that every machine shares."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise SetupError("RLYARD_DATABASE_URL is not an SQLAlchemy URL.") from None
        if parsed.get_backend_name() != "sqlite" or not parsed.database:
            raise SetupError("RLYARD_DATABASE_URL must name an SQLite file: sqlite:///PATH.")
        Path(parsed.database).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._engine = sa.create_engine(
            parsed, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}
        )
        sa.event.listen(self._engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction that sees one moment of the database."""
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that commits when the block ends without an error."""
        with self._engine.begin() as connection:
            # A reader that turns writer fails at once if another has written; this one waits.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]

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


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:  # Entering WAL mode ignores the busy timeout if two processes do it at once.
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA foreign_keys = ON")
