"""Commands that back up, restore and verify the server's own database and storage."""

import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from rlyard.cli import display
from rlyard.cli.options import AsJson, Home
from rlyard.cli.signals import on_ending_signals
from rlyard.errors import RlyardError

if TYPE_CHECKING:
    from rlyard_store.backups.archive import Contents, Damage
    from rlyard_store.settings import Settings

commands = typer.Typer()
_PANEL = "Service"
_STREAM = Path("-")
_INCOMPLETE = 3  # The exit status of a backup that was written, without some files.


@commands.command(rich_help_panel=_PANEL)
def backup(
    file: Annotated[Path, typer.Argument(help="The tar file to write, or - for standard output.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Copy the database and every stored file, as of one moment. Jobs may be running.

    Exits with 3 if it had to leave out files that were missing or damaged.
    """
    from rlyard_store.backups.destination import new_private_file
    from rlyard_store.backups.saving import back_up
    from rlyard_store.backups.source import open_source

    if file == _STREAM and (as_json or sys.stdout.isatty()):
        raise typer.BadParameter("- needs standard output redirected, and no --json.")
    with (
        _settings(home) as settings,
        open_source(settings) as source,
        nullcontext(sys.stdout.buffer)
        if file == _STREAM
        else new_private_file(file, replace=force) as output,
    ):
        contents = back_up(source, output)
    _report(contents, as_json, "Backed up.")
    if contents.left_out:
        raise typer.Exit(_INCOMPLETE)


@commands.command(rich_help_panel=_PANEL)
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, or - for standard input.")],
    webhooks: Annotated[
        bool, typer.Option(help="Restore webhooks. Without them, a trial copy sends nothing.")
    ] = True,
    keep_days: Annotated[
        bool, typer.Option(help="Restore projects' keep_days. Without it, old work stays.")
    ] = True,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Restore a backup into a database that holds no data. If interrupted, run it again."""
    from rlyard_migrations import upgrade_to
    from rlyard_store.backups import restoring
    from rlyard_store.backups.archive import Reader

    with _settings(home) as settings, _seekable(file) as opened:
        found = Reader(opened)
        contents = found.contents()
        expired = restoring.restore(
            found, settings, upgrade_to, with_webhooks=webhooks, with_keep_days=keep_days
        )
    if expired:
        display.say(
            f"Warning: jobs, studies or evaluations that are past their keep_days: {expired:,}. "
            "The service deletes them as soon as it runs. To keep them, restore into a new --home "
            "or database with --no-keep-days."
        )
    moment = display.moment(found.header.created_at)
    _report(contents, as_json, f"Restored the backup of {moment}.")


@commands.command(rich_help_panel=_PANEL)
def verify(home: Home = None, as_json: AsJson = False) -> None:
    """Read every stored file, and name each that is missing or damaged. Exits with 1 if any is."""
    from rlyard_store.backups import verifying
    from rlyard_store.backups.source import open_source

    with _settings(home) as settings, open_source(settings) as source:
        verdict = verifying.verify(source)
    if as_json:
        display.print_json(verdict)
    else:
        for each in verdict.problems:
            print(display.plain(_describe(each)))
        count = len(verdict.problems) or "none"
        display.say(f"Files checked: {verdict.files:,}. Missing or damaged: {count}.")
    if verdict.problems:
        raise typer.Exit(1)


@contextmanager
def _settings(home: Path | None) -> Iterator["Settings"]:
    """Inside, a signal leaves time to tidy up, and the server's errors are put for a user."""
    from sqlalchemy.exc import DBAPIError

    from rlyard_store.backups.archive import BackupError
    from rlyard_store.database import DatabaseUnavailableError
    from rlyard_store.disk import is_out_of_space
    from rlyard_store.objects import StorageError
    from rlyard_store.settings import SetupError, load_settings

    on_ending_signals(lambda number, _frame: sys.exit(128 + number))
    try:
        yield load_settings(home)
    except (BackupError, SetupError) as error:
        raise RlyardError(str(error)) from None
    except StorageError as error:
        raise RlyardError(f"Cannot use the storage: {error}") from None
    except (DatabaseUnavailableError, DBAPIError) as error:
        raise RlyardError(f"Cannot use the database: {getattr(error, 'orig', error)}") from None
    except (OSError, sqlite3.OperationalError) as error:  # SQLite holds the list of files.
        if isinstance(error, OSError) and not is_out_of_space(error):
            raise
        raise RlyardError(f"{error}. Both the backup's folder and TMPDIR need room.") from None


@contextmanager
def _seekable(file: Path) -> Iterator[IO[bytes]]:
    """A backup is read twice, so one that comes through a pipe is first copied to TMPDIR."""
    if file == _STREAM and sys.stdin.isatty():
        raise typer.BadParameter("- needs a backup on standard input.")
    with nullcontext(sys.stdin.buffer) if file == _STREAM else file.open("rb") as opened:
        if opened.seekable():
            yield opened
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(opened, copy)
            yield copy


def _report(contents: "Contents", as_json: bool, text: str) -> None:
    for each in contents.left_out:
        display.say(f"Warning: not in the backup, since {_describe(each)}")
    if as_json:
        display.print_json(contents)
    else:
        size = decimal(contents.file_bytes)
        display.say(f"{text} Rows: {contents.rows:,}. Files: {contents.files:,} ({size}).")


def _describe(damage: "Damage") -> str:
    return f"{damage.key} is {damage.problem}. It belongs to {damage.belongs_to}."
