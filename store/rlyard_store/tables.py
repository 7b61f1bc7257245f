"""The tables, as the latest migration leaves them. Times are seconds since the Unix epoch."""

import math
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.jobs import JobState

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

# SQLite numbers rows by itself only in a column whose type is spelled INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Json = sa.JSON(none_as_null=True)


class Reading(sa.TypeDecorator[float]):
    """A number that may be NaN. SQLite would store that as NULL, so every database does."""

    impl = sa.Double
    cache_ok = True

    def process_bind_param(self, value: float | None, dialect: sa.Dialect) -> float | None:
        return None if value is None or math.isnan(value) else value

    def process_result_value(self, value: float | None, dialect: sa.Dialect) -> float:
        return math.nan if value is None else value


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _owner(name: str, target: str, **options: Any) -> sa.Column[Any]:
    key = sa.ForeignKey(target, ondelete="CASCADE")
    return sa.Column(name, sa.BigInteger, key, nullable=False, **options)


# One row. Its id prefixes every stored file, so that a second database on the same bucket or
# folder never takes the first one's files for orphans.
deployment = sa.Table(
    "deployment",
    metadata,
    _required("id", sa.Text, primary_key=True),
    sa.Column("storage_marked_at", sa.Double),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _required("name", sa.Text),
    _required("hash", sa.Text, unique=True),
    _required("scopes", Json),
    sa.Column("project", sa.Text),
    _required("created_at", sa.Double),
    sa.Column("revoked_at", sa.Double),
)

workers = sa.Table(
    "workers",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _required("name", sa.Text),
    _required("version", sa.Text),
    _required("slots", sa.Integer),
    _required("cpus", sa.Integer),
    _required("gpus", sa.Integer),
    _required("extras", Json),
    sa.Column("only_job", sa.Text),
    _required("started_at", sa.Double),
    _required("seen_at", sa.Double),
    _required("expires_at", sa.Double),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("serial", Serial, primary_key=True),  # Orders jobs by age. Users see only `id`.
    _required("id", sa.Text, unique=True),
    _required("project", sa.Text),
    _required("state", sa.Text),
    _required("priority", sa.Integer),
    _required("spec", Json),
    sa.Column("resolved", Json),
    sa.Column("origin", Json),  # The id and the copied files of the checkpoint in `start_from`.
    _required("cpus", sa.Integer),
    _required("needs_gpu", sa.Boolean),
    _required("gpu_share", sa.Double),
    sa.Column("extra", sa.Text),
    sa.Column("idempotency_key", sa.Text),
    _required("step", sa.BigInteger, default=0),
    sa.Column("total_steps", sa.BigInteger),
    _required("attempt", sa.Integer, default=0),
    _required("retries", sa.Integer, default=0),
    _required("max_retries", sa.Integer),
    _required("pause_requested", sa.Boolean, default=False),
    sa.Column("lease_expires_at", sa.Double),
    sa.Column("worker", sa.Text),
    _required("commits", sa.BigInteger, default=0),  # Of this attempt, so that none is repeated.
    sa.Column("resumed_from_step", sa.BigInteger),
    sa.Column("resumed_exactly", sa.Boolean),
    sa.Column("device", sa.Text),
    sa.Column("backend", sa.Text),
    _required("versions", Json, default={}),
    _required("summary", Json, default={}),
    sa.Column("error", Json),
    _required("created_at", sa.Double),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.UniqueConstraint("project", "idempotency_key"),
    sa.CheckConstraint(f"state IN {tuple(state.value for state in JobState)}", name="state"),
    sa.CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
    sa.Index(None, "state", "serial"),
    sa.Index(None, "project", "serial"),
    sa.Index(None, "project", "state", "serial"),
    sa.Index(None, "state", "needs_gpu"),
    sqlite_autoincrement=True,
)
sa.Index("ix_jobs_queue", jobs.c.state, jobs.c.priority.desc(), jobs.c.serial)

job_labels = sa.Table(
    "job_labels",
    metadata,
    _owner("job", "jobs.serial", primary_key=True),
    _required("key", sa.Text, primary_key=True),
    _required("value", sa.Text),
    sa.Index(None, "key", "value", "job"),
)

job_events = sa.Table(
    "job_events",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    _owner("job", "jobs.serial"),
    _required("time", sa.Double),
    _required("state", sa.Text),
    _required("attempt", sa.Integer),
    _required("reason", sa.Text),
    sa.Column("resumed_from_step", sa.BigInteger),
    sa.Index(None, "job", "id"),
    sqlite_autoincrement=True,
)

log_lines = sa.Table(
    "log_lines",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    _owner("job", "jobs.serial"),
    _required("time", sa.Double),
    _required("attempt", sa.Integer),
    _required("text", sa.Text),
    sa.Index(None, "job", "id"),
    sqlite_autoincrement=True,
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    _required("id", sa.Text, primary_key=True),
    _owner("job", "jobs.serial"),
    _required("step", sa.BigInteger),
    _required("attempt", sa.Integer),
    sa.Column("eval_return", sa.Double),
    _required("files", Json),  # From a file's name to its key, size and SHA-256.
    _required("created_at", sa.Double),
    sa.UniqueConstraint("job", "step"),
)

metric_series = sa.Table(
    "metric_series",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    _owner("job", "jobs.serial"),
    _required("name", sa.Text),
    _required("length", sa.BigInteger),
    sa.UniqueConstraint("job", "name"),
)

metric_points = sa.Table(
    "metric_points",
    metadata,
    _owner("series", "metric_series.id", primary_key=True),
    _required("step", sa.BigInteger, primary_key=True),
    _required("position", sa.BigInteger),  # How many points come before this one.
    _required("time", sa.Double),
    sa.Column("value", Reading),
    sqlite_with_rowid=False,
)

metric_rollups = sa.Table(
    "metric_rollups",
    metadata,
    _owner("series", "metric_series.id", primary_key=True),
    _required("span", sa.BigInteger, primary_key=True),  # How many points it merges.
    _required("step", sa.BigInteger, primary_key=True),  # Of the last of them, as is `time`.
    _required("first_step", sa.BigInteger),
    _required("time", sa.Double),
    sa.Column("mean", Reading),
    sa.Column("low", Reading),
    sa.Column("high", Reading),
    sqlite_with_rowid=False,
)
