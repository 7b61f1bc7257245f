"""Bundles of code, exported policies and videos."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
