"""The finished work that has outlived its project's `keep_days`."""

import json
import re
from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.studies.records import StudyState
from rlyard_store.database import Now, Row
from rlyard_store.tables.evaluations import evaluated_files
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.policies import policy_versions
from rlyard_store.tables.projects import projects
from rlyard_store.tables.studies import studies

_DAY_SECONDS = 24 * 3600


def _is_old(table: sa.Table) -> sa.ColumnElement[bool]:
    """Unfinished work has no `finished_at`, and so is never old."""
    cutoff = Now() - projects.c.keep_days * _DAY_SECONDS
    return sa.and_(
        table.c.project == projects.c.name,
        projects.c.keep_days.is_not(None),
        table.c.finished_at < cutoff,
    )


# An evaluation that played a named policy is that version's evidence.
_IS_EVIDENCE = sa.exists().where(
    evaluated_files.c.job == jobs.c.serial,
    policy_versions.c.project == jobs.c.project,
    policy_versions.c.files[(POLICY_FILE, "sha256")].as_string() == evaluated_files.c.sha256,
)
# A study lets go of its jobs when it is deleted, so they last as long as it does.
_OLD_JOBS = jobs.select().where(_is_old(jobs), jobs.c.study_id.is_(None), ~_IS_EVIDENCE)
_OLD_STUDIES = studies.select().where(_is_old(studies))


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
    return None if job_id in _origins_of_studies(connection) else job


def _origins_of_studies(connection: sa.Connection) -> set[str]:
    """The jobs that running studies may start more from. A job, once made, has its own copy."""
    running = sa.select(studies.c.spec).where(studies.c.state == StudyState.RUNNING.value)
    return set(re.findall(r"job_\w+", json.dumps(connection.scalars(running).all())))
