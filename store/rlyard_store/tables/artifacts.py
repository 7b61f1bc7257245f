"""Bundles of code, exported policies and videos. A `file` is a key, a size and a SHA-256."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, metadata, owner, required

bundles = sa.Table(
    "bundles",
    metadata,
    required("id", sa.Text, primary_key=True),
    required("file", Json),
    required("used_at", sa.Double),
)

# The projects whose own keys have uploaded a bundle.
bundle_projects = sa.Table(
    "bundle_projects",
    metadata,
    sa.Column("bundle", sa.Text, sa.ForeignKey("bundles.id", ondelete="CASCADE"), primary_key=True),
    required("project", sa.Text, primary_key=True),
)

# A checkpoint's policy as ONNX. Until `finished_at` is set, the row is a request to the workers.
exports = sa.Table(
    "exports",
    metadata,
    required("id", sa.Text, primary_key=True),
    sa.Column(
        "checkpoint", sa.Text, sa.ForeignKey("checkpoints.id", ondelete="CASCADE"), nullable=False
    ),
    required("deterministic", sa.Boolean),
    sa.Column("worker", sa.Text),
    sa.Column("file", Json),
    sa.Column("error", Json),
    required("created_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.UniqueConstraint("checkpoint", "deterministic"),
    sa.Index(None, "finished_at"),
)

videos = sa.Table(
    "videos",
    metadata,
    required("id", sa.Text, primary_key=True),
    owner("job", "jobs.serial"),
    required("step", sa.BigInteger),
    required("attempt", sa.Integer),
    required("file", Json),
    required("created_at", sa.Double),
    sa.UniqueConstraint("job", "step"),
)
