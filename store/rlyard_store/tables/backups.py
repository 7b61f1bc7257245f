"""What keeps files for backups, and the mark of a restore. No backup holds these tables' rows."""

import sqlalchemy as sa

from rlyard_store.tables.columns import metadata, required

# While one of these has not expired, no file is deleted.
file_holds = sa.Table(
    "file_holds",
    metadata,
    required("id", sa.Text, primary_key=True),
    required("expires_at", sa.Double),
)

# At most one row: RLYARD_KEEP_DELETED_DAYS, for the processes that were not given it.
file_retention = sa.Table(
    "file_retention",
    metadata,
    required("days", sa.Double, primary_key=True),
)

# The files that no row names, and when the sweeper first found them so.
deleted_files = sa.Table(
    "deleted_files",
    metadata,
    required("key", sa.Text, primary_key=True),
    required("found_at", sa.Double),
)

# It has a row from the start of a restore until the commit that ends it.
unfinished_restores = sa.Table(
    "unfinished_restores",
    metadata,
    required("id", sa.Text, primary_key=True),
)
