"""Studies, their trials, and each trial's seeds."""

import sqlalchemy as sa

from rlyard_schemas.studies.records import StudyState
from rlyard_store.tables.columns import Json, Serial, metadata, owner, required

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    required("id", sa.Text, unique=True),
    required("project", sa.Text),
    required("state", sa.Text),
    required("version", sa.Integer),  # Of the JSON in this row and in those under it.
    required("revision", sa.BigInteger, default=0),  # One more at each change to any of them.
    required("spec", Json),
    required("caller", Json),  # The scopes and project of its key, to admit each job under.
    sa.Column("bundle", sa.Text),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("error", Json),
    required("created_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("created_by", sa.Text),
    sa.UniqueConstraint("project", "idempotency_key"),
    sa.CheckConstraint(f"state IN {tuple(state.value for state in StudyState)}", name="state"),
    sa.Index(None, "state", "serial"),
    sa.Index(None, "project", "serial"),
    sqlite_autoincrement=True,
)

# A study without a search has one trial, with no params.
study_trials = sa.Table(
    "study_trials",
    metadata,
    owner("study", "studies.serial", primary_key=True),
    required("number", sa.Integer, primary_key=True, autoincrement=False),
    required("state", sa.Text),
    required("params", Json),
    sa.Column("score", sa.Double),
    sa.Column("reason", sa.Text),
    required("created_at", sa.Double),
    sa.Column("finished_at", sa.Double),
)

study_runs = sa.Table(
    "study_runs",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    owner("study", "studies.serial"),
    required("trial", sa.Integer),
    required("seed", sa.BigInteger),
    required("confirms", sa.Boolean),  # It is one of the winner's fresh seeds.
    sa.Column("job_id", sa.Text),  # No foreign key: the result outlives the job.
    # The rest is copied from the job, once, when it finishes.
    sa.Column("outcome", sa.Text),
    sa.Column("step", sa.BigInteger),
    sa.Column("score", sa.Double),
    sa.Column("marks", Json),  # The evaluation return at each tenth of the job's steps.
    sa.Column("error", Json),
    sa.UniqueConstraint("study", "trial", "seed"),
    sqlite_autoincrement=True,
)
