"""Named policies: their versions, their aliases, and the history of those."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, Serial, metadata, owner, required

# Its row is the lock for every change to a name. It outlives its versions, to keep their count.
policies = sa.Table(
    "policies",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    required("name", sa.Text),
    required("project", sa.Text),
    required("last_version", sa.Integer),
    required("created_at", sa.Double),
    sa.Column("created_by", sa.Text),
    sa.UniqueConstraint("name", "project"),
    sqlite_autoincrement=True,
)

# A row begins as a draft, with no `policy` and no `version`. Until its `finished_at` is set, a
# draft is a request to the workers for ONNX files, as a row of `exports` is. So is a version
# that has lost one.
policy_versions = sa.Table(
    "policy_versions",
    metadata,
    required("id", sa.Text, primary_key=True),
    required("name", sa.Text),
    required("project", sa.Text),
    sa.Column("policy", sa.BigInteger, sa.ForeignKey("policies.serial")),
    sa.Column("version", sa.Integer),
    sa.Column("idempotency_key", sa.Text),
    required("request", sa.Text),  # What was asked for, to tell a repeat from a reused key.
    sa.Column("job_id", sa.Text),  # No foreign key, since a version outlives its job.
    sa.Column("checkpoint_id", sa.Text),
    sa.Column("step", sa.BigInteger),
    sa.Column("bundle", sa.Text),
    required("spec", Json),
    required("spaces", Json),
    required("files", Json),  # From a file's name to its key, size and SHA-256.
    sa.Column("worker", sa.Text),
    sa.Column("error", Json),  # Why it has no ONNX files.
    sa.Column("provenance", sa.Text),  # JSON, exactly as its ONNX file carries it.
    required("created_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("published_at", sa.Double),
    sa.Column("created_by", sa.Text),
    sa.UniqueConstraint("policy", "version"),
    sa.UniqueConstraint("name", "idempotency_key", "project"),
    sa.Index(None, "finished_at"),
    sa.Index(None, "bundle"),
)

alias_moves = sa.Table(
    "alias_moves",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    owner("policy", "policies.serial"),
    required("alias", sa.Text),
    sa.Column("from_version", sa.Integer),
    sa.Column("to_version", sa.Integer),
    sa.Column("beneath", sa.BigInteger),  # The move that a rollback from here would restore.
    required("reason", sa.Text),
    sa.Column("evaluation_id", sa.Text),
    sa.Column("evidence", Json),  # What that showed of `to_version`, since it may be deleted.
    required("forced", sa.Boolean),
    required("rollback", sa.Boolean),
    sa.Column("key_name", sa.Text),
    sa.Column("idempotency_key", sa.Text),
    required("time", sa.Double),
    sa.UniqueConstraint("policy", "alias", "idempotency_key"),
    sa.Index(None, "policy", "serial"),
    sqlite_autoincrement=True,
)

policy_aliases = sa.Table(
    "policy_aliases",
    metadata,
    required("policy", sa.BigInteger, primary_key=True),
    required("alias", sa.Text, primary_key=True),
    required("version", sa.Integer),
    sa.Column("move", sa.BigInteger, sa.ForeignKey("alias_moves.serial"), nullable=False),
    sa.ForeignKeyConstraint(
        ["policy", "version"], ["policy_versions.policy", "policy_versions.version"]
    ),
)
