"""Webhooks, their deliveries, the MLflow mirror, and counters for Prometheus."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, Serial, metadata, owner, required

webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    required("id", sa.Text, unique=True),
    required("url", sa.Text),
    required("secret", sa.Text),  # Signing needs the secret itself, so a hash would not do.
    required("events", Json),
    sa.Column("project", sa.Text),
    required("created_at", sa.Double),
    sqlite_autoincrement=True,
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    required("id", sa.Text, unique=True),
    owner("webhook", "webhooks.serial"),
    required("body", sa.Text),
    required("state", sa.Text),
    required("attempts", Json),
    required("tries", sa.Integer),  # Since it was written, or last asked for again.
    sa.Column("next_attempt_at", sa.Double),
    required("created_at", sa.Double),
    sa.Index(None, "webhook", "serial"),
    sa.Index(None, "webhook", "next_attempt_at"),
    sa.Index(None, "created_at"),
    sqlite_autoincrement=True,
)

# A row for every job, so that a mirror that is set up later knows what it has missed.
mirrors = sa.Table(
    "mirrors",
    metadata,
    owner("job", "jobs.serial", primary_key=True, autoincrement=False),
    required("changes", sa.BigInteger),  # Of the job's state.
    sa.Column("due_at", sa.Double),  # Null while the mirror is up to date.
    sa.Column("holder", sa.Text),
    sa.Column("held_until", sa.Double),
    sa.Column("run", sa.Text),
    sa.Column("step", sa.BigInteger),  # The run has every point up to here.
    sa.Index(None, "due_at"),
)

# A counter is the sum of the rows with its name and label.
counters = sa.Table(
    "counters",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("name", sa.Text),
    required("label", sa.Text),
    required("times", sa.BigInteger),
    required("total", sa.Double),
)
