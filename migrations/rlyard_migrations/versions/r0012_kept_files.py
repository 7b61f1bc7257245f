"""Files that are kept for backups."""

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    pass
