"""Median stopping, seed by seed.

Optuna's pruners follow one series for each trial. A trial here has one for each seed, and with few
slots its first seed may end before its second begins. So a trial is compared with the finished
ones on just those seeds, and at just those points, that it has reached.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean, median

import numpy as np
import sqlalchemy as sa

from rlyard_api.service.studies.curves import series_of
from rlyard_api.service.studies.estimates import LARGEST_SCORE
from rlyard_api.service.studies.snapshot import Snapshot
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.budget import EVALUATIONS
from rlyard_schemas.spec.objective import objective_in, score_metric
from rlyard_schemas.studies.records import TrialState
from rlyard_store import studies
from rlyard_store.database import Row

_MARKS = 10

Marks = Mapping[int, Sequence[float]]  # By seed.


def score_of(job: Row) -> float | None:
    """Its last evaluation's objective, or else its return."""
    name = "last_objective" if objective_in(job.spec) else "last_eval_return"
    score: float | None = job.summary.get(name)
    return score


def marks_of(connection: sa.Connection, job: Row) -> list[float]:
    """The score at each tenth of its run that the job has passed."""
    series = series_of(connection, job, score_metric(objective_in(job.spec)))
    is_sound = np.abs(series.values) <= LARGEST_SCORE  # A NaN could not even be stored.
    steps, scores = (np.compress(is_sound, c).tolist() for c in (series.steps, series.values))
    tenths = np.arange(1, _MARKS + 1) * (job.total_steps or 0) / _MARKS
    if job.resolved and "total_steps" not in job.spec:  # Its total is a far cap, and no length.
        tenths *= EVALUATIONS * job.resolved["evaluation"]["every_steps"] / job.total_steps
        tenths[-1] = np.inf
    if job.state == JobState.SUCCEEDED and (score := score_of(job)) is not None:
        return [*np.interp(tenths[:-1], steps or [0], scores or [score]).tolist(), score]
    return list(np.interp(tenths[tenths <= steps[-1]], steps, scores).tolist()) if steps else []


def find_poor_trial(connection: sa.Connection, snapshot: Snapshot) -> tuple[Row, str] | None:
    pruner, scored = snapshot.spec.pruner, snapshot.trials_in(TrialState.SUCCEEDED)
    if pruner.name == "none" or len(scored) < pruner.startup_trials:
        return None
    peers = [{run.seed: run.marks for run in snapshot.runs_by_trial[t.number]} for t in scored]
    for trial in snapshot.trials_in(TrialState.RUNNING):
        marks = _marks_so_far(connection, snapshot.runs_by_trial[trial.number])
        if reason := judge(marks, peers, pruner.warmup, snapshot.spec.sign):
            return trial, reason
    return None


def _marks_so_far(connection: sa.Connection, runs: Sequence[Row]) -> Marks:
    jobs = studies.jobs_of(connection, [run for run in runs if run.job_step])
    return {
        run.seed: marks_of(connection, jobs[run.job_id]) if run.job_id in jobs else run.marks or ()
        for run in runs
    }


def judge(marks: Marks, peers: Sequence[Marks], warmup: float, sign: int = 1) -> str | None:
    """Why to stop a trial, if so. An unfinished seed counts at its best, since scores swing.

    `sign` is -1 if lower scores are better.
    """
    reached = {seed: own for seed, own in marks.items() if own and len(own) / _MARKS >= warmup}
    if not reached:
        return None
    best = max if sign > 0 else min
    ours = fmean(own[-1] if len(own) == _MARKS else best(own) for own in reached.values())
    theirs = median(
        fmean(peer[seed][len(own) - 1] for seed, own in reached.items()) for peer in peers
    )
    if sign * ours >= sign * theirs:
        return None
    return f"It had reached {ours:.4g} where the median finished trial had {theirs:.4g}."
