"""The deployment, its keys and its workers."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, metadata, required

# One row. Its id prefixes every stored file, so that a second database on the same bucket or
# folder never takes the first one's files for orphans.
deployment = sa.Table(
    "deployment",
    metadata,
    required("id", sa.Text, primary_key=True),
    sa.Column("storage_marked_at", sa.Double),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    required("id", sa.Text, primary_key=True),
    required("name", sa.Text),
    required("hash", sa.Text, unique=True),
    required("scopes", Json),
    sa.Column("project", sa.Text),
    required("created_at", sa.Double),
    sa.Column("revoked_at", sa.Double),
    sa.Column("expires_at", sa.Double),
)

workers = sa.Table(
    "workers",
    metadata,
    required("id", sa.Text, primary_key=True),
    required("name", sa.Text),
    required("version", sa.Text),
    required("slots", sa.Integer),
    required("cpus", sa.Integer),
    required("gpus", sa.Integer),
    required("extras", Json),
    sa.Column("only_job", sa.Text),
    sa.Column("only_study", sa.Text),
    required("started_at", sa.Double),
    required("seen_at", sa.Double),
    required("expires_at", sa.Double),
    required("resting", sa.Boolean, server_default=sa.false()),
    # Its `Room.gpu_share`. Only the worker knows how its jobs are packed onto its GPUs.
    required("free_gpu_share", sa.Double, server_default="0"),
    sa.Column("memory_gb", sa.Double),
    required("tags", Json, server_default="[]"),
    required("secrets", Json, server_default="[]"),  # Their names. No value leaves its worker.
)
