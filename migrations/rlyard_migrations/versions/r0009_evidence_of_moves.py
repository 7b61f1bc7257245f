"""The figures of the evaluation that an alias's move had to pass."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("alias_moves", sa.Column("evidence", sa.JSON()))
