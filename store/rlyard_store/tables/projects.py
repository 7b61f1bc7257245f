"""Projects, with their shares and limits."""

import sqlalchemy as sa

from rlyard_store.tables.columns import metadata, required

projects = sa.Table(
    "projects",
    metadata,
    required("name", sa.Text, primary_key=True),
    required("weight", sa.Double, server_default="1"),
    sa.Column("max_running_jobs", sa.Integer),
    sa.Column("max_priority", sa.Integer),
    sa.Column("keep_days", sa.Double),
)
