"""Alembic migrations: the only code that creates or changes tables."""

from importlib import import_module
from pathlib import Path

import sqlalchemy as sa

from rlyard_store.database import SCHEMA_REVISION, Database


def upgrade(database: Database) -> None:
    """Bring the schema up to date, in one transaction. It is safe to run in several processes."""
    database.check_schema(allow_older=True)
    if database.revision() == SCHEMA_REVISION:
        return
    import_module("alembic.command")  # Slow, and PostgreSQL ends a transaction that stands idle.
    with database.alter() as connection:
        upgrade_to(connection, SCHEMA_REVISION)


def upgrade_to(connection: sa.Connection, revision: str) -> None:
    """Run the migrations up to `revision`, in a transaction from `Database.alter`."""
    from alembic import command  # Slow to import, and seldom needed.
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    config.attributes["connection"] = connection
    command.upgrade(config, revision)
