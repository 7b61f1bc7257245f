"""Files that are kept for backups, and the mark of a restore."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "file_holds",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_file_holds"),
    )
    op.create_table(
        "file_retention",
        sa.Column("days", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("days", name="pk_file_retention"),
    )
    op.create_table(
        "deleted_files",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("found_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_deleted_files"),
    )
    op.create_table(
        "unfinished_restores",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_unfinished_restores"),
    )
