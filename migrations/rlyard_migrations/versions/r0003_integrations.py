"""Webhooks, their deliveries, the MLflow mirror, and counters for Prometheus."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "webhooks",
        sa.Column("serial", SERIAL, primary_key=True),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("project", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.UniqueConstraint("id", name=op.f("uq_webhooks_id")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deliveries",
        sa.Column("serial", SERIAL, primary_key=True),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("webhook", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempts", sa.JSON(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("next_attempt_at", sa.Double()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["webhook"], ["webhooks.serial"], op.f("fk_deliveries_webhook"), ondelete="CASCADE"
        ),
        sa.UniqueConstraint("id", name=op.f("uq_deliveries_id")),
        sqlite_autoincrement=True,
    )
    for columns in (["webhook", "serial"], ["webhook", "next_attempt_at"], ["created_at"]):
        op.create_index(op.f(f"ix_deliveries_{'_'.join(columns)}"), "deliveries", columns)
    op.create_table(
        "mirrors",
        sa.Column("job", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("holder", sa.Text()),
        sa.Column("held_until", sa.Double()),
        sa.Column("run", sa.Text()),
        sa.Column("step", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["job"], ["jobs.serial"], op.f("fk_mirrors_job"), ondelete="CASCADE"
        ),
    )
    op.create_index(op.f("ix_mirrors_due_at"), "mirrors", ["due_at"])
    op.create_table(
        "counters",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("times", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
    )
