"""The three back ends, opened together."""

from dataclasses import dataclass

import sqlalchemy as sa

from rlyard_store.broker import Broker
from rlyard_store.database import Database
from rlyard_store.objects import Objects
from rlyard_store.settings import Settings
from rlyard_store.tables import deployment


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
            deployment_id = connection.execute(sa.select(deployment.c.id)).scalar_one()
            objects = Objects(settings.storage_url, deployment_id)
            broker = Broker(settings.broker_url)
            broker.declare()
        return cls(settings, database, objects, broker)

    def close(self) -> None:
        self.broker.close()
        self.database.close()
