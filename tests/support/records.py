"""Leaving in a store what a worker would, without training."""

from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import JobState
from rlyard_store.ids import new_id
from rlyard_store.results import checkpoints, metrics
from rlyard_store.scheduling import transitions
from rows import transact


def record(store, job, values, name="m", time=0.5):
    """`values` goes from a step to its value."""
    samples = [Sample(step=s, time=s + time, values={name: v}) for s, v in values.items()]
    transact(store, metrics.append, job, samples)


def save_checkpoint(store, job, step, content=b"policy"):
    name = new_id("ckpt")
    (path := store.settings.home / name).parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    file = store.objects.upload(path, f"{checkpoints.job_prefix(job.id)}/{name}")
    saved = checkpoints.Saved(name, step, job.attempt, float(step), {POLICY_FILE: file})
    transact(store, checkpoints.add, job, saved, 3)
    return name


def finish(store, job, state=JobState.SUCCEEDED, **changes):
    return transact(store, transitions.change_state, job, state, "Done.", **changes)
