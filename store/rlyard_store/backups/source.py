"""A service that is to be backed up or verified. It may have an older schema, and keeps it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import sqlalchemy as sa

from rlyard_store.backups.archive import BackupError, Damage
from rlyard_store.database import Database
from rlyard_store.named_files import NamedFile, named_files
from rlyard_store.objects import DamagedFileError, MissingFileError, Objects
from rlyard_store.settings import Settings
from rlyard_store.store import refuse_unfinished_restore
from rlyard_store.tables.backups import file_holds
from rlyard_store.tables.operations import deployment


class Source(NamedTuple):
    database: Database
    objects: Objects
    can_hold_files: bool  # The processes of an older schema know nothing of holds.

    def read(self, named: NamedFile, copy: IO[bytes] | None = None) -> Damage | None:
        """Read a file through, and say what is wrong with it, if anything."""
        try:
            for chunk in self.objects.chunks(named.file):
                if copy:
                    copy.write(chunk)
        except MissingFileError:
            return Damage(key=named.file.key, problem="missing", belongs_to=named.owner)
        except DamagedFileError:
            return Damage(key=named.file.key, problem="damaged", belongs_to=named.owner)
        return None

    def still_named(self, found: list[Damage]) -> list[Damage]:
        """Leave out the files whose rows have gone since, as a pruned checkpoint's have."""
        if not (keys := {each.key for each in found}):
            return []
        with self.database.read() as connection:
            named = keys.intersection(each.file.key for each in named_files(connection))
        return [each for each in found if each.key in named]


@contextmanager
def open_source(settings: Settings) -> Iterator[Source]:
    scheme, _, path = settings.database_url.partition(":///")
    if scheme == "sqlite" and not Path(str(sa.make_url(settings.database_url).database)).exists():
        raise BackupError(f"There is no database at {path}. Check --home or RLYARD_DATABASE_URL.")
    with closing(Database(settings.database_url)) as database:
        database.check_schema(allow_older=True)
        if database.revision() is None:
            raise BackupError("The database has none of rlyard's tables. Check its URL.")
        with database.read() as connection:
            if can_hold_files := sa.inspect(connection).has_table(file_holds.name):
                refuse_unfinished_restore(connection)  # The same migration made its table.
            deployment_id = connection.execute(sa.select(deployment.c.id)).scalar_one()
        yield Source(database, Objects(settings.storage_url, deployment_id), can_hold_files)
