"""Putting jobs into the states that a page must show, with rows and no training."""

from rlyard_schemas.errors import Fault
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.resolution import resolve
from rlyard_schemas.spec.traits import EnvTraits
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs
from rlyard_store.results import logs, metrics
from rlyard_store.scheduling.transitions import change_state, update
from rows import claim, submit, transact

CARTPOLE = EnvTraits(observation_size=4, continuous_actions=0, options=2)
RETURN = "eval/return_mean"


def current(store, job):
    return transact(store, jobs.get, job.id)


def start(store, **settings):
    job = submit(store, **settings)
    job = claim(store, seconds=3600, only_job=job.id)
    resolved = resolve(check_spec(job.spec), CARTPOLE).model_dump(mode="json")
    return transact(store, update, job, resolved=resolved, total_steps=resolved["total_steps"])


def record(store, job, points, names=(RETURN,), **summary):
    """`points` is from step to value. Each step takes a second."""
    samples = [
        Sample(step=step, time=job.started_at + step, values=dict.fromkeys(names, value))
        for step, value in points.items()
    ]
    with store.database.write() as connection:
        metrics.append(connection, job, samples)
        update(connection, job, step=max(points), summary=summary)


def say(store, job, *lines):
    transact(store, logs.append, current(store, job), [logs.Line(0, text) for text in lines])


def end(store, job, state=JobState.SUCCEEDED, **changes):
    return transact(store, change_state, current(store, job), state, "Staged.", **changes)


def fail(store, job, message, traceback=None):
    error = Fault(code="env_error", message=message, traceback=traceback)
    return end(store, job, JobState.FAILED, error=error.model_dump())


def finished(store, points, **settings):
    job = start(store, **settings)
    record(store, job, points, best_eval_return=max(points.values()))
    return end(store, job)
