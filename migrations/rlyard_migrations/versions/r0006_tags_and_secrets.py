"""The tags and secrets that workers offer, and that jobs need."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("tags", "secrets"):
        op.add_column("workers", sa.Column(name, sa.JSON(), nullable=False, server_default="[]"))
    op.create_table(
        "job_needs",
        sa.Column("job", sa.BigInteger(), nullable=False),
        sa.Column("need", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job", "need", name="pk_job_needs"),
        sa.ForeignKeyConstraint(
            ["job"], ["jobs.serial"], name="fk_job_needs_job", ondelete="CASCADE"
        ),
    )
