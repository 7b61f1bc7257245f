"""Making a backup of a service that may be running."""

from contextlib import ExitStack, closing
from typing import IO

import sqlalchemy as sa

from rlyard_store.backups import archive, rows
from rlyard_store.backups.archive import BackupError, Contents, Damage, Header, Writer
from rlyard_store.backups.files import FileList, overlapped, spool
from rlyard_store.backups.source import Source
from rlyard_store.database import Now, as_datetime
from rlyard_store.keeping import Hold
from rlyard_store.named_files import NamedFile, named_files


def back_up(source: Source, output: IO[bytes]) -> Contents:
    """One moment of the database, and the files that it names.

    The rows go to temporary files first, so that a slow `output` keeps no transaction open.
    """
    contents, dumps = Contents(), {}
    with ExitStack() as stack:
        hold = stack.enter_context(Hold(source.database)) if source.can_hold_files else None
        listed = stack.enter_context(closing(FileList()))
        with source.database.read() as connection:
            rows.allow_pauses(connection)
            header = _header(connection)
            listed.extend(named_files(connection))
            for table in rows.our_tables(connection):
                if table.name not in rows.LOCAL_TABLES:
                    dumps[table.name] = stack.enter_context(spool())
                    contents.rows += rows.dump(connection, table, dumps[table.name])
        writer = Writer(output, header)
        for name, dump in dumps.items():
            with dump:
                writer.add(f"{archive.TABLES}{name}{archive.TABLE_SUFFIX}", dump)
        _copy_files(source, listed, writer, contents)
        if contents.left_out and not (hold and hold.renew()):
            _refuse_if_deleted_meanwhile(source, contents.left_out)
        writer.finish(contents)
    return contents


def _header(connection: sa.Connection) -> Header:
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    now = as_datetime(connection.execute(sa.select(Now())).scalar_one())
    return Header(
        format="rlyard.backup", version=archive.VERSION, revision=revision, created_at=now
    )


def _copy_files(source: Source, listed: FileList, writer: Writer, contents: Contents) -> None:
    def fetch(named: NamedFile) -> tuple[NamedFile, IO[bytes], Damage | None]:
        copy = spool()
        try:
            return named, copy, source.read(named, copy)
        except BaseException:
            copy.close()
            raise

    for named, copy, damage in overlapped(fetch, listed):
        with copy:
            if damage:
                contents.left_out.append(damage)
            else:
                writer.add(archive.OBJECTS + named.file.key, copy)
                contents.files += 1
                contents.file_bytes += named.file.size


def _refuse_if_deleted_meanwhile(source: Source, left_out: list[Damage]) -> None:
    if source.still_named(left_out) != left_out:
        advice = (
            "It had stood still for too long to keep them. Back up again."
            if source.can_hold_files
            else "A service of an older version does not wait for one. Stop it, and back up again."
        )
        raise BackupError(f"Files were deleted while the backup ran. {advice}")
