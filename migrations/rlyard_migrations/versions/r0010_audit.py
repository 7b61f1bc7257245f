"""Who made each thing, and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for table in ("jobs", "studies", "policies", "policy_versions"):
        op.add_column(table, sa.Column("created_by", sa.Text()))
    op.create_table(
        "audit_entries",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("project", sa.Text()),
        sa.Column("actor_type", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("key_id", sa.Text()),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_audit_entries"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_entries_time", "audit_entries", ["time"])
    for column in ("action", "target", "project", "actor_type", "actor", "key_id"):
        op.create_index(f"ix_audit_entries_{column}_time", "audit_entries", [column, "time"])
