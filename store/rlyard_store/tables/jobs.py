"""Jobs, with their labels, needs, history, logs and checkpoints.

An evaluation is a row of `jobs` too, so that one queue and one kind of lease serve both.
"""

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.tables.columns import Json, Serial, metadata, owner, required

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("serial", Serial, primary_key=True),  # Orders jobs by age. Users see only `id`.
    required("id", sa.Text, unique=True),
    required("project", sa.Text),
    required("state", sa.Text),
    required("priority", sa.Integer),
    required("search_text", sa.Text, default=""),  # What the `name` filter looks in.
    required("spec", Json),
    sa.Column("resolved", Json),
    sa.Column("origin", Json),  # What `start_from` meant and its copied files, or a `Plan`.
    required("cpus", sa.Integer),
    required("needs_gpu", sa.Boolean),
    required("gpu_share", sa.Double),
    sa.Column("extra", sa.Text),
    sa.Column("idempotency_key", sa.Text),
    required("step", sa.BigInteger, default=0),
    sa.Column("total_steps", sa.BigInteger),
    required("attempt", sa.Integer, default=0),
    required("retries", sa.Integer, default=0),
    required("max_retries", sa.Integer),
    required("pause_requested", sa.Boolean, default=False),
    sa.Column("lease_expires_at", sa.Double),
    sa.Column("worker", sa.Text),
    required("commits", sa.BigInteger, default=0),  # Of this attempt, so that none is repeated.
    sa.Column("resumed_from_step", sa.BigInteger),
    sa.Column("resumed_exactly", sa.Boolean),
    sa.Column("device", sa.Text),
    sa.Column("backend", sa.Text),
    required("versions", Json, default={}),
    required("summary", Json, default={}),
    sa.Column("error", Json),
    required("created_at", sa.Double),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("study_id", sa.Text),
    required("kind", sa.Text, server_default="job"),  # See `Kind`.
    sa.Column("naming", Json),  # Its name and labels, once they have been edited.
    sa.Column("created_by", sa.Text),
    sa.Column("claimed_at", sa.Double),  # When the running attempt began.
    required("held_gpus", sa.Double, server_default="0"),  # By the running attempt.
    required("memory_gb", sa.Double, server_default="0"),  # As stated, or else as estimated.
    required("states_memory", sa.Boolean, server_default=sa.false()),
    required("precedence", sa.Integer, server_default="0"),  # See `Precedence`.
    sa.UniqueConstraint("project", "idempotency_key"),
    sa.CheckConstraint(f"state IN {tuple(state.value for state in JobState)}", name="state"),
    sa.CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
    sa.Index(None, "state", "serial"),
    sa.Index(None, "project", "serial"),
    sa.Index(None, "project", "state", "serial"),
    sa.Index(None, "state", "needs_gpu"),
    sa.Index(None, "study_id", "serial"),
    sa.Index(None, "serial", "search_text"),  # Far narrower to read through than the table.
    sa.Index(None, "kind", "serial"),
    sqlite_autoincrement=True,
)
sa.Index("ix_jobs_queue", jobs.c.state, jobs.c.priority.desc(), jobs.c.serial)
sa.Index(
    "ix_jobs_project_queue", jobs.c.state, jobs.c.project, jobs.c.priority.desc(), jobs.c.serial
)

job_labels = sa.Table(
    "job_labels",
    metadata,
    owner("job", "jobs.serial", primary_key=True),
    required("key", sa.Text, primary_key=True),
    required("value", sa.Text),
    sa.Index(None, "key", "value", "job"),
)

# The tags and secrets in a job's spec, where a claim can compare them with a worker's.
job_needs = sa.Table(
    "job_needs",
    metadata,
    owner("job", "jobs.serial", primary_key=True),
    required("need", sa.Text, primary_key=True),
)

job_events = sa.Table(
    "job_events",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    owner("job", "jobs.serial"),
    required("time", sa.Double),
    required("state", sa.Text),
    required("attempt", sa.Integer),
    required("reason", sa.Text),
    sa.Column("resumed_from_step", sa.BigInteger),
    sa.Index(None, "job", "id"),
    sqlite_autoincrement=True,
)

log_lines = sa.Table(
    "log_lines",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    owner("job", "jobs.serial"),
    required("time", sa.Double),
    required("attempt", sa.Integer),
    required("text", sa.Text),
    sa.Index(None, "job", "id"),
    sqlite_autoincrement=True,
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    required("id", sa.Text, primary_key=True),
    owner("job", "jobs.serial"),
    required("step", sa.BigInteger),
    required("attempt", sa.Integer),
    sa.Column("eval_return", sa.Double),
    required("files", Json),  # From a file's name to its key, size and SHA-256.
    required("created_at", sa.Double),
    sa.Column("objective", sa.Double),  # The figure in `evaluation.objective`, at this very step.
    sa.UniqueConstraint("job", "step"),
)
