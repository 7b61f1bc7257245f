"""Projects, with their shares and limits."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("weight", sa.Double(), server_default="1", nullable=False),
        sa.Column("max_running_jobs", sa.Integer()),
        sa.Column("max_priority", sa.Integer()),
        sa.Column("keep_days", sa.Double()),
        sa.PrimaryKeyConstraint("name", name="pk_projects"),
    )
