"""Alembic migrations: the only code that creates or changes tables."""

from pathlib import Path

from rlyard_store.database import SCHEMA_REVISION, Database


def upgrade(database: Database) -> None:
    """Bring the schema up to date, in one transaction. It is safe to run in several processes."""
    database.check_schema(allow_older=True)
    if database.revision() == SCHEMA_REVISION:
        return

    from alembic import command  # Slow to import, and seldom needed.
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with database.alter() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
