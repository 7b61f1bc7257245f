"""The rows of studies, their trials and their runs.

Whoever changes any of them first calls `revise`, which locks the study's row. Jobs are locked
after their study, never before.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.studies.records import StudyState, TrialState
from rlyard_schemas.studies.spec import Params, StudySpec
from rlyard_store.database import Now, Row
from rlyard_store.ids import new_id
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.studies import studies
from rlyard_store.tables.studies import study_runs as runs
from rlyard_store.tables.studies import study_trials as trials

_VERSION = 1
_IS_RUNNING = studies.c.state == StudyState.RUNNING.value


def create(
    connection: sa.Connection,
    spec: StudySpec,
    caller: dict[str, Any],
    idempotency_key: str | None,
    created_by: str | None,
) -> Row:
    statement = studies.insert().values(
        id=new_id("study"),
        project=spec.job.project,
        state=StudyState.RUNNING.value,
        version=_VERSION,
        spec=spec.spelled_out(),
        caller=caller,
        bundle=spec.job.bundle,
        idempotency_key=idempotency_key,
        created_by=created_by,
        created_at=Now(),
    )
    return connection.execute(statement.returning(studies)).one()


def get(
    connection: sa.Connection, study_id: str, *, project: str | None = None, lock: bool = False
) -> Row:
    query = studies.select().where(studies.c.id == study_id)
    if project is not None:
        query = query.where(studies.c.project == project)
    study = connection.execute(query.with_for_update() if lock else query).one_or_none()
    if study is None:
        raise RefusalError(RefusalCode.NOT_FOUND, f"There is no study {study_id}.")
    return study


def submitted_with(connection: sa.Connection, project: str, idempotency_key: str) -> Row | None:
    query = studies.select().where(
        studies.c.project == project, studies.c.idempotency_key == idempotency_key
    )
    return connection.execute(query).one_or_none()


def newest_first(
    connection: sa.Connection,
    *,
    limit: int,
    before: int | None,
    states: Sequence[StudyState],
    project: str | None,
) -> Sequence[Row]:
    query = _matching(states, project).order_by(studies.c.serial.desc()).limit(limit)
    if before is not None:
        query = query.where(studies.c.serial < before)
    return connection.execute(query).all()


def count(connection: sa.Connection, states: Sequence[StudyState], project: str | None) -> int:
    query = sa.select(sa.func.count()).select_from(_matching(states, project).subquery())
    return connection.execute(query).scalar_one()


def _matching(states: Sequence[StudyState], project: str | None) -> sa.Select[*tuple[Any, ...]]:
    query = studies.select()
    if states:
        query = query.where(studies.c.state.in_([state.value for state in states]))
    if project is not None:
        query = query.where(studies.c.project == project)
    return query


def running_ids(connection: sa.Connection) -> Sequence[str]:
    query = sa.select(studies.c.id).where(_IS_RUNNING).order_by(studies.c.serial)
    return connection.scalars(query).all()


def is_running(connection: sa.Connection, study_id: str) -> bool:
    query = sa.select(sa.exists().where(_IS_RUNNING, studies.c.id == study_id))
    return bool(connection.scalar(query))


def revise(connection: sa.Connection, study: Row) -> bool:
    """Take the right to change a study, unless it has changed since this row was read."""
    unchanged = (studies.c.serial == study.serial) & (studies.c.revision == study.revision)
    statement = studies.update().where(unchanged).values(revision=study.revision + 1)
    return bool(connection.execute(statement).rowcount)


def finish(
    connection: sa.Connection, study: Row, state: StudyState, error: dict[str, str] | None
) -> Row:
    statement = studies.update().where(studies.c.serial == study.serial)
    ended = statement.values(state=state.value, error=error, finished_at=Now())
    return connection.execute(ended.returning(studies)).one()


def delete(connection: sa.Connection, study: Row) -> bool:
    """False if it had gone already."""
    connection.execute(jobs.update().where(jobs.c.study_id == study.id).values(study_id=None))
    return bool(
        connection.execute(studies.delete().where(studies.c.serial == study.serial)).rowcount
    )


def trials_of(connection: sa.Connection, study: Row) -> Sequence[Row]:
    query = trials.select().where(trials.c.study == study.serial).order_by(trials.c.number)
    return connection.execute(query).all()


def add_trial(connection: sa.Connection, study: Row, number: int, params: Params) -> None:
    values = {"state": TrialState.RUNNING.value, "params": params, "created_at": Now()}
    connection.execute(trials.insert().values(study=study.serial, number=number, **values))


def finish_trial(
    connection: sa.Connection,
    trial: Row,
    state: TrialState,
    score: float | None,
    reason: str | None,
) -> None:
    statement = trials.update().where(
        trials.c.study == trial.study, trials.c.number == trial.number
    )
    connection.execute(
        statement.values(state=state.value, score=score, reason=reason, finished_at=Now())
    )


def runs_of(connection: sa.Connection, study: Row) -> Sequence[Row]:
    """Oldest first, with `has_job`. An open one has its job's `job_state` and `job_step`."""
    is_open = (jobs.c.id == runs.c.job_id) & runs.c.outcome.is_(None)
    has_job = sa.exists().where(jobs.c.id == runs.c.job_id).correlate(runs).label("has_job")
    query = sa.select(runs, has_job, jobs.c.state.label("job_state"), jobs.c.step.label("job_step"))
    query = query.outerjoin(jobs, is_open).where(runs.c.study == study.serial)
    return connection.execute(query.order_by(runs.c.id)).all()


def add_runs(
    connection: sa.Connection, study: Row, trial: int, seeds: Sequence[int], *, confirms: bool
) -> None:
    shared = {"study": study.serial, "trial": trial, "confirms": confirms}
    connection.execute(runs.insert(), [shared | {"seed": seed} for seed in seeds])


def update_run(connection: sa.Connection, run: Row, **changes: Any) -> None:
    connection.execute(runs.update().where(runs.c.id == run.id).values(changes))


def jobs_of(
    connection: sa.Connection, some: Sequence[Row], *, lock: bool = False
) -> dict[str, Row]:
    """The jobs of some runs, by id. One that has been deleted is left out."""
    query = jobs.select().where(jobs.c.id.in_([run.job_id for run in some if run.job_id]))
    return {job.id: job for job in connection.execute(query.with_for_update() if lock else query)}
