"""Running parts of the service in this process. Importing this loads the server's libraries."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from rlyard.errors import RlyardError
from rlyard.installation import require_training_libraries
from rlyard_api.monitoring.logs import configure as configure_logs
from rlyard_api.server import ApiServer
from rlyard_api.service.audit import LOCAL_COMMAND
from rlyard_api.service.operations import Operations
from rlyard_api.tls import Certificate
from rlyard_migrations import upgrade
from rlyard_store.compaction import compact
from rlyard_store.database import SCHEMA_REVISION, Database, DatabaseUnavailableError
from rlyard_store.scheduling import roster
from rlyard_store.settings import SetupError, load_settings
from rlyard_store.store import Store
from rlyard_workers import worker

__all__ = [
    "SCHEMA_REVISION",
    "ApiServer",
    "Certificate",
    "Worker",
    "as_owner",
    "configure_logs",
    "is_offered",
    "open_store",
]


class Worker(worker.Worker):
    """A worker that refuses to start where every job that it claimed would fail."""

    def __enter__(self) -> Self:
        require_training_libraries()
        return super().__enter__()


@contextmanager
def open_store(home: Path | None = None, *, migrate: bool | None = None) -> Iterator[Store]:
    """By default only SQLite is migrated: other processes may be using PostgreSQL's schema."""
    try:
        settings = load_settings(home)
        if settings.database_url.startswith("sqlite") if migrate is None else migrate:
            with closing(Database(settings.database_url, patient=True)) as database:
                upgrade(database)
                compact(database)
        with closing(Store.open(settings)) as store:
            yield store
    except SetupError as error:
        raise RlyardError(str(error)) from None
    except (DatabaseUnavailableError, sa.exc.DBAPIError) as error:
        raise RlyardError(f"Cannot use the database: {getattr(error, 'orig', error)}") from None


@contextmanager
def as_owner(home: Path | None) -> Iterator[Operations]:
    """Whoever can open the database needs no key."""
    with open_store(home) as store:
        yield Operations(store, LOCAL_COMMAND)


def is_offered(store: Store, needs: Collection[str]) -> bool:
    """Whether `rlyard worker` is running on this store, with these tags and secrets."""
    with store.database.read() as connection:
        return roster.is_offered(connection, needs)
