"""The three back ends, opened together."""

from dataclasses import dataclass

import sqlalchemy as sa

from rlyard_store.broker import Broker
from rlyard_store.database import Database
from rlyard_store.objects import Objects
from rlyard_store.settings import Settings, SetupError


@dataclass(frozen=True)
class Store:
    settings: Settings
    database: Database
    objects: Objects
    broker: Broker

    @classmethod
    def open(cls, settings: Settings) -> "Store":
        database = Database(settings.database_url)
        try:
            database.check_schema()
            store = cls(
                settings, database, Objects(settings.storage_url), Broker(settings.broker_url)
            )
            with database.write():  # Its lock keeps other processes out.
                store.broker.declare()
        except sa.exc.DBAPIError as error:
            raise SetupError(f"Cannot open the database: {error.orig}") from None
        return store

    def close(self) -> None:
        self.broker.close()
        self.database.close()
