"""Playing a study's jobs through with rows, as workers would, but without training."""

import pytest

from rlyard_api.service.studies import advance
from rlyard_schemas.errors import Fault
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import JobState
from rlyard_store import jobs, studies
from rlyard_store.results import metrics
from rlyard_store.scheduling import leases
from rlyard_store.scheduling.transitions import change_state, update
from rows import claim, transact

JOB = {"algorithm": "a2c", "env": "CartPole-v1", "total_steps": 1000}
DIVERGED = Fault(code="diverged", message="The loss is NaN.")

on_both_databases = pytest.mark.parametrize("variables", ["sqlite", "postgresql"], indirect=True)


def report(store, job_id, scores):
    """Record evaluations of a running job, from step to its objective, or else to its return."""
    with store.database.write() as connection:
        job, step = jobs.get(connection, job_id, lock=True), max(scores)
        name, last = "eval/return_mean", "last_eval_return"
        if "objective" in job.spec.get("evaluation", {}):
            name, last = "eval/objective", "last_objective"
        samples = [Sample(step=s, time=0, values={name: v}) for s, v in scores.items()]
        metrics.append(connection, job, samples)
        update(connection, job, step=step, summary={last: scores[step]})


def finish(store, job_id, result):
    """End a running job. A number is its last return, reached in a straight line from 0."""
    if isinstance(result, int | float):
        result = {step: result * step / 1000 for step in range(100, 1001, 100)}
    if isinstance(result, dict):
        report(store, job_id, result)
    with store.database.write() as connection:
        job = jobs.get(connection, job_id, lock=True)
        if isinstance(result, Fault):
            leases.end_with_fault(connection, job, result)
        else:
            change_state(connection, job, JobState.SUCCEEDED, "Trained.")


def play(store, study_id, result_of):
    """Run the queued jobs one by one until the study ends. `result_of` is given each job's spec."""
    while True:
        advance(store, study_id)
        if job := claim(store):
            finish(store, job.id, result_of(job.spec))
        elif not transact(store, studies.is_running, study_id):
            return
