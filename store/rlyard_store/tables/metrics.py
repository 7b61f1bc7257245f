"""The points of metrics, and their roll-ups."""

import sqlalchemy as sa

from rlyard_store.tables.columns import Reading, Serial, metadata, owner, required

metric_series = sa.Table(
    "metric_series",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    owner("job", "jobs.serial"),
    required("name", sa.Text),
    required("length", sa.BigInteger),
    sa.UniqueConstraint("job", "name"),
)

metric_points = sa.Table(
    "metric_points",
    metadata,
    owner("series", "metric_series.id", primary_key=True),
    required("step", sa.BigInteger, primary_key=True),
    required("position", sa.BigInteger),  # How many points come before this one.
    required("time", sa.Double),
    sa.Column("value", Reading),
    sqlite_with_rowid=False,
)

metric_rollups = sa.Table(
    "metric_rollups",
    metadata,
    owner("series", "metric_series.id", primary_key=True),
    required("span", sa.BigInteger, primary_key=True),  # How many points it merges.
    required("step", sa.BigInteger, primary_key=True),  # Of the last of them, as is `time`.
    required("first_step", sa.BigInteger),
    required("time", sa.Double),
    sa.Column("mean", Reading),
    sa.Column("low", Reading),
    sa.Column("high", Reading),
    sqlite_with_rowid=False,
)
