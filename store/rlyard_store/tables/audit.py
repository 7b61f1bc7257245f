"""The audit log."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, Serial, metadata, required

# It has no foreign key, since an entry outlives what it describes.
audit_entries = sa.Table(
    "audit_entries",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    required("time", sa.Double),
    required("action", sa.Text),
    required("target", sa.Text),
    sa.Column("project", sa.Text),
    required("actor_type", sa.Text),
    sa.Column("actor", sa.Text),
    sa.Column("key_id", sa.Text),
    required("details", Json),
    sa.Index(None, "time"),
    sa.Index(None, "action", "time"),
    sa.Index(None, "target", "time"),
    sa.Index(None, "project", "time"),
    sa.Index(None, "actor_type", "time"),
    sa.Index(None, "actor", "time"),
    sa.Index(None, "key_id", "time"),
    sqlite_autoincrement=True,
)
