"""Ending runs, trials and studies, in a transaction that has revised the study."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import sqlalchemy as sa

from rlyard_api.service.studies import views
from rlyard_api.service.studies.estimates import LARGEST_SCORE
from rlyard_api.service.studies.pruning import marks_of, score_of
from rlyard_api.service.studies.snapshot import Snapshot, scores_of
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.objective import objective_in
from rlyard_schemas.studies.records import RunState, StudyState, TrialState
from rlyard_store import studies
from rlyard_store.database import Row
from rlyard_store.scheduling.transitions import change_state


def end_runs(connection: sa.Connection, runs: Sequence[Row], reason: str = "") -> None:
    """Record what has become of the runs that are open. An unfinished job is cancelled."""
    runs = [run for run in runs if not run.outcome]
    jobs = studies.jobs_of(connection, runs, lock=True)
    for run in runs:
        job = jobs.get(run.job_id)
        if job and not JobState(job.state).finished:
            job = change_state(connection, job, JobState.CANCELLED, reason)
        result = _result(connection, job) if job else {"outcome": RunState.CANCELLED.value}
        studies.update_run(connection, run, **{"step": job.step if job else 0} | result)


def _result(connection: sa.Connection, job: Row) -> dict[str, Any]:
    if job.state != JobState.SUCCEEDED:
        fault = job.error and {key: job.error[key] for key in ("code", "message")}
        return {"outcome": job.state, "error": fault}
    if (score := score_of(job)) is None or not abs(score) <= LARGEST_SCORE:
        what = "objective" if objective_in(job.spec) else "return"
        message = f"Its last evaluation gave no {what} within ±{LARGEST_SCORE:g}."
        fault = {"code": FaultCode.NO_SCORE, "message": message}
        return {"outcome": RunState.FAILED.value, "error": fault}
    return {"outcome": job.state, "score": score, "marks": marks_of(connection, job)}


def verdict_of(runs: Sequence[Row], in_search: bool) -> dict[str, Any] | None:
    """In a search one lost seed ends a trial: a score over the survivors would favour risk."""
    is_over, scores = all(run.outcome for run in runs), scores_of(runs)
    lost = [run for run in runs if run.outcome not in (None, RunState.SUCCEEDED)]
    if lost and (in_search or (is_over and not scores)):
        return {"state": TrialState(_worst(lost).outcome), "reason": why_lost(lost)}
    return {"state": TrialState.SUCCEEDED, "score": fmean(scores)} if is_over else None


def _worst(lost: Sequence[Row]) -> Row:
    return next((run for run in lost if run.error), lost[0])


def why_lost(lost: Sequence[Row]) -> str:
    run = _worst(lost)
    how = f"failed: {run.error['message']}" if run.error else "was cancelled."
    return f"Seed {run.seed} {how}"


def end_trial(
    connection: sa.Connection,
    snapshot: Snapshot,
    trial: Row,
    state: TrialState,
    score: float | None = None,
    reason: str | None = None,
) -> None:
    why = f"Trial {trial.number} of its study has ended as {state}. {reason}"
    end_runs(connection, snapshot.runs_by_trial[trial.number], why)
    studies.finish_trial(connection, trial, state, score, reason)


def end_study(
    connection: sa.Connection, snapshot: Snapshot, state: StudyState, error: str | None = None
) -> None:
    """A trial whose jobs have all ended by themselves gets its verdict, like any other."""
    why = f"Its study {'was cancelled' if state == StudyState.CANCELLED else 'has failed'}."
    end_runs(connection, snapshot.open_runs, why)
    snapshot = Snapshot(connection, snapshot.study)
    for trial in snapshot.trials_in(TrialState.RUNNING):
        runs = snapshot.runs_by_trial[trial.number]
        is_cut = any(run.outcome == RunState.CANCELLED for run in runs)
        verdict = None if is_cut else verdict_of(runs, bool(snapshot.spec.search))
        cancelled = {"state": TrialState.CANCELLED, "reason": why}
        end_trial(connection, snapshot, trial, **verdict or cancelled)
    fault = {"code": FaultCode.NO_SCORE, "message": error} if error else None
    views.announce(connection, studies.finish(connection, snapshot.study, state, fault))
