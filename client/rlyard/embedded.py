"""Running parts of the service in this process. Importing this loads the server's libraries."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from rlyard.errors import RlyardError
from rlyard_api.server import ApiServer
from rlyard_migrations import upgrade
from rlyard_store.database import SCHEMA_REVISION, Database
from rlyard_store.settings import SetupError, load_settings
from rlyard_store.store import Store
from rlyard_workers.worker import Worker

__all__ = ["SCHEMA_REVISION", "ApiServer", "Worker", "open_store"]


@contextmanager
def open_store(home: Path | None = None, *, migrate: bool) -> Iterator[Store]:
    try:
        settings = load_settings(home)
        if migrate:
            with closing(Database(settings.database_url)) as database:
                upgrade(database)
        with closing(Store.open(settings)) as store:
            yield store
    except SetupError as error:
        raise RlyardError(str(error)) from None
    except sa.exc.DBAPIError as error:
        raise RlyardError(f"Cannot use the database: {error.orig}") from None
