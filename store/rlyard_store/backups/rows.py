"""A table's rows as gzipped lines of JSON, which are the same for SQLite and PostgreSQL.

The first line has the `columns`, and the `last_serial` that the table has handed out. Each other
line is a row, as a list. A JSON column is its text, bytes are Base64, and a number may be `NaN` or
`Infinity`. Tables are described by the database itself, so that any revision can be copied.
"""

import gzip
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from itertools import islice
from typing import IO, Any

import sqlalchemy as sa

from rlyard_store.backups.archive import BackupError
from rlyard_store.tables import backups
from rlyard_store.tables.columns import metadata
from rlyard_store.tables.operations import workers

# Their rows are about one installation's processes and storage, so no backup holds them.
LOCAL_TABLES = {
    table.name
    for table in (
        workers,
        backups.file_holds,
        backups.file_retention,
        backups.deleted_files,
        backups.unfinished_restores,
    )
}

_ROWS_AT_ONCE = 500
_STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*"|NaN|Infinity')
_IN_STRICT_JSON = {"NaN": "null", "Infinity": "1e999"}  # Readers take the second for infinity.


def our_tables(connection: sa.Connection) -> list[sa.Table]:
    """Each after those that it refers to. Another program's tables may share the database."""
    found = sa.MetaData()
    found.reflect(connection, only=lambda name, _: name in metadata.tables)
    return found.sorted_tables


def allow_pauses(connection: sa.Connection) -> None:
    """Let this transaction stand idle for minutes, since a slow disk may keep it waiting."""
    if not _is_sqlite(connection):
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")


def dump(connection: sa.Connection, table: sa.Table, output: IO[bytes]) -> int:
    """Returns the number of rows."""
    columns = [sa.cast(c, sa.Text) if isinstance(c.type, sa.JSON) else c for c in table.c]
    query = sa.select(*columns).order_by(*table.primary_key)
    encode = json.JSONEncoder(separators=(",", ":"), default=_as_base64).encode
    about = {"columns": table.c.keys(), "last_serial": _last_serial(connection, table)}
    count = 0
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=output) as lines:
        lines.write(f"{encode(about)}\n".encode())
        result = connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
        for batch in result.partitions():
            lines.write("".join(f"{encode(tuple(row))}\n" for row in batch).encode())
            count += len(batch)
    return count


def load(connection: sa.Connection, table: sa.Table, source: IO[bytes]) -> None:
    """Fill an empty table."""
    with gzip.GzipFile(fileobj=source, mode="rb") as lines:
        about = json.loads(lines.readline())
        if sorted(names := about["columns"]) != sorted(table.c.keys()):
            raise BackupError(f"The backup's table {table.name} does not fit its schema revision.")
        statement = _insert(connection, table, names)
        decoders = [(n, d) for n, c in enumerate(names) if (d := _decoder(connection, table.c[c]))]
        while batch := json.loads(b"[%b]" % b",".join(islice(lines, _ROWS_AT_ONCE))):
            for index, decode in decoders:
                for row in batch:
                    row[index] = None if row[index] is None else decode(row[index])
            connection.exec_driver_sql(statement, list(map(tuple, batch)))
    _continue_serials(connection, table, about["last_serial"])


def _as_base64(value: bytes) -> str:
    return b64encode(value).decode()


def _insert(connection: sa.Connection, table: sa.Table, names: list[str]) -> str:
    """As plain SQL, so that JSON goes in as the text that it is."""
    quote = connection.dialect.identifier_preparer.quote
    places = ", ".join("?" if _is_sqlite(connection) else "%s" for _ in names)
    return f"INSERT INTO {quote(table.name)} ({', '.join(map(quote, names))}) VALUES ({places})"


def _decoder(connection: sa.Connection, column: sa.Column[Any]) -> Callable[[str], Any] | None:
    """PostgreSQL has no NUL in text and no NaN in JSON, though SQLite may have held either."""
    if isinstance(column.type, sa.JSON):
        return None if _is_sqlite(connection) else _strict_json
    if isinstance(column.type, sa.String):
        return None if _is_sqlite(connection) else lambda text: text.replace("\0", "\ufffd")
    return b64decode if column.type.python_type is bytes else None


def _strict_json(text: str) -> str:
    if not any(word in text for word in _IN_STRICT_JSON):
        return text
    return _STRING_OR_NOT_FINITE.sub(lambda found: _IN_STRICT_JSON.get(found[0], found[0]), text)


def _last_serial(connection: sa.Connection, table: sa.Table) -> int:
    """It counts deleted rows too, so that no number is ever given out twice."""
    if _is_sqlite(connection):
        query = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        return connection.scalar(query, {"name": table.name}) or 0
    if sequence := _sequence(connection, table):
        last = f"SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM {sequence}"
        return int(connection.exec_driver_sql(last).scalar_one())
    return 0


def _continue_serials(connection: sa.Connection, table: sa.Table, last: int) -> None:
    if _is_sqlite(connection):
        if last > _last_serial(connection, table):
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
            insert = "INSERT INTO sqlite_sequence VALUES (?, ?)"
            connection.exec_driver_sql(insert, (table.name, last))
    elif sequence := _sequence(connection, table):
        [key] = table.primary_key
        if last := max(last, connection.scalar(sa.select(sa.func.max(key))) or 0):
            connection.exec_driver_sql("SELECT setval(%s, %s)", (sequence, last))


def _sequence(connection: sa.Connection, table: sa.Table) -> str | None:
    """The quoted name of the sequence that numbers a table's rows in PostgreSQL."""
    if len(keys := table.primary_key.columns.keys()) != 1:
        return None
    found: str | None = connection.scalar(sa.func.pg_get_serial_sequence(table.name, keys[0]))
    return found


def _is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"
