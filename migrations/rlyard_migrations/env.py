"""Alembic runs this with the connection that `upgrade` has opened."""

from alembic import context

from rlyard_store.tables.columns import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
