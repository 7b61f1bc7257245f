"""The three back ends, opened together."""

from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from rlyard_store import keeping
from rlyard_store.broker import Broker
from rlyard_store.database import Database, Now
from rlyard_store.objects import MARKER, Objects, StorageError
from rlyard_store.settings import Settings, SetupError
from rlyard_store.tables.backups import unfinished_restores
from rlyard_store.tables.operations import deployment


@dataclass(frozen=True)
class Store:
    settings: Settings
    database: Database
    objects: Objects
    broker: Broker

    @classmethod
    def open(cls, settings: Settings) -> "Store":
        database = Database(settings.database_url)
        database.check_schema()
        with database.write_alone() as connection:
            refuse_unfinished_restore(connection)
            keeping.share_setting(connection, settings)
            deployment_id = connection.execute(sa.select(deployment.c.id)).scalar_one()
            must_stay = partial(keeping.must_files_stay, database, settings)
            objects = Objects(settings.storage_url, deployment_id, must_stay)
            broker = Broker(settings.broker_url)
            broker.declare()
        return cls(settings, database, objects, broker)

    def check_storage(self) -> None:
        """The first worker marks its storage, and every later one must find that mark.

        A worker on other storage would take every checkpoint for lost, and start jobs over.
        """
        with self.database.read() as connection:
            ours = connection.execute(deployment.select()).one()
        try:
            if ours.storage_marked_at is None:
                self.objects.mark()
                with self.database.write() as connection:
                    connection.execute(deployment.update().values(storage_marked_at=Now()))
            elif not self.objects.is_marked():
                raise wrong_storage(self.settings, ours.id)
        except StorageError as error:
            raise SetupError(f"Cannot use {self.settings.storage_url}: {error}") from None

    def close(self) -> None:
        self.broker.close()
        self.database.close()


def wrong_storage(settings: Settings, deployment_id: str) -> SetupError:
    return SetupError(
        f"{settings.storage_url} is not where this database keeps its files. "
        "Correct RLYARD_STORAGE_URL. If the files are gone for good, create the file "
        f"{deployment_id}/{MARKER} there."
    )


def refuse_unfinished_restore(connection: sa.Connection) -> None:
    if connection.scalar(sa.select(unfinished_restores.select().exists())):
        raise SetupError(
            "A restore into this database has not finished. If it was interrupted, "
            "run `rlyard restore` again."
        )
