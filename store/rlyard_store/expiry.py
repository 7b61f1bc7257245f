"""The finished work that has outlived its project's `keep_days`."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.studies.records import StudyState
from rlyard_store.database import DAY_SECONDS, Now, Row
from rlyard_store.tables.evaluations import evaluated_files
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.policies import policy_versions
from rlyard_store.tables.projects import projects
from rlyard_store.tables.studies import studies


def _is_old(table: sa.Table) -> sa.ColumnElement[bool]:
    """Unfinished work has no `finished_at`, and so is never old."""
    cutoff = Now() - projects.c.keep_days * DAY_SECONDS
    return sa.and_(
        table.c.project == projects.c.name,
        projects.c.keep_days.is_not(None),
        table.c.finished_at < cutoff,
    )


# This refers to no job, so that the versions are read once, and not once for each evaluation.
_NAMED_FILES = sa.select(
    policy_versions.c.files[(POLICY_FILE, "sha256")].as_string() + policy_versions.c.project
)
# An evaluation that has played a named policy to the end is that version's evidence.
_IS_EVIDENCE = sa.exists().where(
    evaluated_files.c.job == jobs.c.serial,
    jobs.c.state == JobState.SUCCEEDED.value,
    (evaluated_files.c.sha256 + jobs.c.project).in_(_NAMED_FILES),
)
# A study lets go of its jobs when it is deleted, so they last as long as it does.
_OLD_JOBS = jobs.select().where(_is_old(jobs), jobs.c.study_id.is_(None), ~_IS_EVIDENCE)
_OLD_STUDIES = studies.select().where(_is_old(studies))


def is_set_anywhere(connection: sa.Connection) -> bool:
    """Whether any project has `keep_days`. Looking for old work reads through all jobs."""
    return bool(connection.scalar(sa.select(sa.exists().where(projects.c.keep_days.is_not(None)))))


def old_studies(connection: sa.Connection) -> Sequence[str]:
    return connection.scalars(_OLD_STUDIES.with_only_columns(studies.c.id)).all()


def lock_old_study(connection: sa.Connection, study_id: str) -> Row | None:
    query = _OLD_STUDIES.where(studies.c.id == study_id).with_for_update(of=studies)
    return connection.execute(query).one_or_none()


def old_jobs(connection: sa.Connection) -> Sequence[str]:
    """With evaluations, oldest first."""
    query = _OLD_JOBS.with_only_columns(jobs.c.id).order_by(jobs.c.serial)
    return connection.scalars(query).all()


def lock_old_job(connection: sa.Connection, job_id: str) -> Row | None:
    """None if it has since been resumed or deleted, or if something still needs it."""
    query = _OLD_JOBS.where(jobs.c.id == job_id).with_for_update(of=jobs)
    job = connection.execute(query).one_or_none()
    return None if _is_origin_of_a_study(connection, job_id) else job


def _is_origin_of_a_study(connection: sa.Connection, job_id: str) -> bool:
    """Whether a running study may start more jobs from it. A job, once made, has its own copy."""
    names_it = sa.cast(studies.c.spec, sa.Text).contains(job_id, autoescape=True)
    found = sa.exists().where(studies.c.state == StudyState.RUNNING.value, names_it)
    return bool(connection.scalar(sa.select(found)))
