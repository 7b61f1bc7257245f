"""What an evaluation has beside its row in `jobs`. A cell is one policy in one scenario."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Json, metadata, owner, required

# The policy files that it plays, by which a published version finds its evidence.
evaluated_files = sa.Table(
    "evaluated_files",
    metadata,
    owner("job", "jobs.serial", primary_key=True),
    required("sha256", sa.Text, primary_key=True),
    sa.Index(None, "sha256"),
)

# The cells that have finished or failed.
evaluation_cells = sa.Table(
    "evaluation_cells",
    metadata,
    owner("job", "jobs.serial", primary_key=True),
    required("cell", sa.Integer, primary_key=True),  # Its place in the order of play.
    required("report", Json),
)

evaluation_episodes = sa.Table(
    "evaluation_episodes",
    metadata,
    owner("job", "jobs.serial", primary_key=True),
    required("cell", sa.Integer, primary_key=True),
    required("first", sa.Integer, primary_key=True),  # The number of the first of `episodes`.
    required("episodes", Json),
)
