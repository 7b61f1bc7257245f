"""Projects, with their shares, limits and usage, and the memory of jobs and workers."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

# An attempt lasted from its job's `running` event until the next event.
PAST_ATTEMPTS = """
    INSERT INTO holdings (project, cpus, gpus, submitted_at, claimed_at, ended_at)
    SELECT project, cpus, CASE WHEN needs_gpu OR device = 'cuda' THEN gpu_share ELSE 0 END,
        created_at, began, ended
    FROM jobs JOIN (
        SELECT job, state, time AS began, lead(time) OVER (PARTITION BY job ORDER BY id) AS ended
        FROM job_events
    ) AS spans ON spans.job = jobs.serial
    WHERE spans.state = 'running' AND ended > began
"""
RUNNING_ATTEMPTS = """
    UPDATE jobs SET
        claimed_at = (SELECT max(time) FROM job_events WHERE job_events.job = jobs.serial),
        held_gpus = CASE WHEN needs_gpu OR device = 'cuda' THEN gpu_share ELSE 0 END
    WHERE state = 'running'
"""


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
    op.create_table(
        "holdings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("cpus", sa.Integer(), nullable=False),
        *(
            sa.Column(name, sa.Double(), nullable=False)
            for name in ("gpus", "submitted_at", "claimed_at", "ended_at")
        ),
        sa.PrimaryKeyConstraint("id", name="pk_holdings"),
    )
    op.create_index("ix_holdings_ended_at", "holdings", ["ended_at"])
    op.create_table(
        "share_ledger",
        sa.Column("id", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("ledger", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_share_ledger"),
    )
    op.add_column("workers", sa.Column("memory_gb", sa.Double()))
    for column in (
        sa.Column("claimed_at", sa.Double()),
        sa.Column("held_gpus", sa.Double(), nullable=False, server_default="0"),
        sa.Column("memory_gb", sa.Double(), nullable=False, server_default="0"),
        sa.Column("states_memory", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("precedence", sa.Integer(), nullable=False, server_default="0"),
    ):
        op.add_column("jobs", column)
    op.create_index(
        "ix_jobs_project_queue", "jobs", ["state", "project", sa.text("priority DESC"), "serial"]
    )
    op.execute(PAST_ATTEMPTS)
    op.execute(RUNNING_ATTEMPTS)
