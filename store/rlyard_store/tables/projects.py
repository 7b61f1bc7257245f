"""Projects, with their shares and limits."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, Serial, metadata, required

projects = sa.Table(
    "projects",
    metadata,
    required("name", sa.Text, primary_key=True),
    required("weight", sa.Double, server_default="1"),
    sa.Column("max_running_jobs", sa.Integer),
    sa.Column("max_priority", sa.Integer),
    sa.Column("keep_days", sa.Double),
)

# What each attempt that has ended held, and for how long. A row outlives its job.
holdings = sa.Table(
    "holdings",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("project", sa.Text),
    required("cpus", sa.Integer),
    required("gpus", sa.Double),
    required("submitted_at", sa.Double),
    required("claimed_at", sa.Double),
    required("ended_at", sa.Double),
    sa.Index(None, "ended_at"),
)

# One row, from the first claim on: the projects' `Ledger`, as the last claim left it.
share_ledger = sa.Table(
    "share_ledger",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    required("ledger", Json),
)
