"""Evaluations, edited names, and the objective of a checkpoint."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("kind", sa.Text(), nullable=False, server_default="job"))
    op.add_column("jobs", sa.Column("naming", sa.JSON()))
    op.create_index("ix_jobs_kind_serial", "jobs", ["kind", "serial"])
    op.add_column("checkpoints", sa.Column("objective", sa.Double()))
    _create_for_jobs("evaluated_files", {"sha256": sa.Text()})
    op.create_index("ix_evaluated_files_sha256", "evaluated_files", ["sha256"])
    _create_for_jobs("evaluation_cells", {"cell": sa.Integer()}, "report")
    places = {"cell": sa.Integer(), "first": sa.Integer()}
    _create_for_jobs("evaluation_episodes", places, "episodes")


def _create_for_jobs(table: str, keys: dict[str, Any], *documents: str) -> None:
    op.create_table(
        table,
        sa.Column("job", sa.BigInteger(), nullable=False),
        *(sa.Column(name, kind, nullable=False) for name, kind in keys.items()),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in documents),
        sa.PrimaryKeyConstraint("job", *keys, name=f"pk_{table}"),
        sa.ForeignKeyConstraint(
            ["job"], ["jobs.serial"], name=f"fk_{table}_job", ondelete="CASCADE"
        ),
    )
