"""How much work there is, over all projects."""

import sqlalchemy as sa

from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import Now
from rlyard_store.jobs import IS_JOB
from rlyard_store.scheduling.queue import IS_QUEUED
from rlyard_store.tables.jobs import job_events, jobs


def jobs_by_state(connection: sa.Connection) -> dict[JobState, int]:
    query = sa.select(jobs.c.state, sa.func.count()).where(IS_JOB).group_by(jobs.c.state)
    found = dict(connection.execute(query).all())
    return {state: found.get(state.value, 0) for state in JobState}


def queue(connection: sa.Connection, needs_gpu: bool) -> tuple[int, float]:
    """How many jobs wait, and the seconds for which the first to be queued has."""
    since = sa.select(sa.func.max(job_events.c.time)).where(job_events.c.job == jobs.c.serial)
    query = sa.select(sa.func.count(), Now() - sa.func.min(since.scalar_subquery()))
    query = query.select_from(jobs).where(IS_QUEUED, jobs.c.needs_gpu == needs_gpu)
    length, longest = connection.execute(query).one()
    return length, longest or 0.0
