"""Named policies, with their versions and aliases."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "policies",
        sa.Column("serial", _SERIAL, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_policies"),
        sa.UniqueConstraint("name", "project", name="uq_policies_name_project"),
        sqlite_autoincrement=True,
    )
    _create_versions()
    _create_aliases()


def _create_versions() -> None:
    op.create_table(
        "policy_versions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("policy", sa.BigInteger()),
        sa.Column("version", sa.Integer()),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text()),
        sa.Column("checkpoint_id", sa.Text()),
        sa.Column("step", sa.BigInteger()),
        sa.Column("bundle", sa.Text()),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("spaces", sa.JSON(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("error", sa.JSON()),
        sa.Column("provenance", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("published_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="pk_policy_versions"),
        sa.ForeignKeyConstraint(["policy"], ["policies.serial"], name="fk_policy_versions_policy"),
        sa.UniqueConstraint("policy", "version", name="uq_policy_versions_policy_version"),
        sa.UniqueConstraint(
            "name",
            "idempotency_key",
            "project",
            name="uq_policy_versions_name_idempotency_key_project",
        ),
    )
    op.create_index("ix_policy_versions_finished_at", "policy_versions", ["finished_at"])
    op.create_index("ix_policy_versions_bundle", "policy_versions", ["bundle"])


def _create_aliases() -> None:
    op.create_table(
        "alias_moves",
        sa.Column("serial", _SERIAL, nullable=False),
        sa.Column("policy", sa.BigInteger(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("from_version", sa.Integer()),
        sa.Column("to_version", sa.Integer()),
        sa.Column("beneath", sa.BigInteger()),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("evaluation_id", sa.Text()),
        sa.Column("evidence", sa.JSON()),
        sa.Column("forced", sa.Boolean(), nullable=False),
        sa.Column("rollback", sa.Boolean(), nullable=False),
        sa.Column("key_name", sa.Text()),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_alias_moves"),
        sa.ForeignKeyConstraint(
            ["policy"], ["policies.serial"], name="fk_alias_moves_policy", ondelete="CASCADE"
        ),
        sa.UniqueConstraint(
            "policy", "alias", "idempotency_key", name="uq_alias_moves_policy_alias_idempotency_key"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_alias_moves_policy_serial", "alias_moves", ["policy", "serial"])
    op.create_table(
        "policy_aliases",
        sa.Column("policy", sa.BigInteger(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("move", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("policy", "alias", name="pk_policy_aliases"),
        sa.ForeignKeyConstraint(["move"], ["alias_moves.serial"], name="fk_policy_aliases_move"),
        sa.ForeignKeyConstraint(
            ["policy", "version"],
            ["policy_versions.policy", "policy_versions.version"],
            name="fk_policy_aliases_policy",
        ),
    )
