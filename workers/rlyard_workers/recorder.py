"""Every write of one attempt. Each passes the fence, so none lands once the lease is lost."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.jobs import JobState
from rlyard_schemas.metrics import Sample
from rlyard_store import checkpoints, jobs, leases, logs, metrics
from rlyard_store.checkpoints import Saved
from rlyard_store.database import Row
from rlyard_store.leases import Lease, LeaseLostError
from rlyard_store.objects import DamagedFileError, StorageError, StoredFile
from rlyard_store.store import Store
from rlyard_store.transitions import change_state, record_event, update
from rlyard_workers.messages import Checkpointed, Ended, Progress, Started
from rlyard_workers.output import Output


class Recorder:
    """Gathers metrics, log lines and progress, and commits them with whatever is written next."""

    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self.output = Output()
        self.samples: list[Sample] = []
        self._changes: dict[str, Any] = {}

    def started(self, message: Started) -> None:
        self._changes |= message.model_dump(exclude={"kind"})
        self._changes["total_steps"] = message.resolved["total_steps"]
        if self._lease.attempt > 1:
            self._changes["resumed_exactly"] = False
        self.flush()

    def progressed(self, message: Progress) -> None:
        self._changes |= message.model_dump(exclude={"kind"})

    def flush(self) -> None:
        if self._changes or self.samples or self.output.pending:
            with self._writing():
                pass

    def fetch_checkpoint(self, folder: Path) -> bool:
        """Download the newest checkpoint that is whole, if there is one."""
        with self._store.database.read() as connection:
            saved = checkpoints.newest_first(connection, jobs.get(connection, self._lease.job_id))
        folder.mkdir()
        for index, checkpoint in enumerate(saved):
            try:
                for name, stored in checkpoint.files.items():
                    self._store.objects.download(stored, folder / name)
                return True
            except DamagedFileError as error:
                self._fall_back(checkpoint, saved[index + 1 :], error)
        return False

    def store_checkpoint(self, message: Checkpointed, folder: Path, keep: int) -> None:
        """Upload, then commit the row, then prune: a checkpoint is whole or absent."""
        checkpoint_id = jobs.new_id("ckpt")
        prefix = f"{checkpoints.job_prefix(self._lease.job_id)}/{checkpoint_id}"
        files: dict[str, StoredFile] = {}
        try:
            for path in sorted(folder.iterdir()):
                files[path.name] = self._store.objects.upload(path, f"{prefix}/{path.name}")
            new = Saved(
                checkpoint_id, message.step, self._lease.attempt, message.eval_return, files
            )
            with self._writing() as (connection, job):
                surplus = checkpoints.add(connection, job, new, keep)
        except (StorageError, LeaseLostError):
            self._delete([file.key for file in files.values()])
            raise
        self._delete(surplus)

    def conclude(self, ended: Ended) -> Row:
        if ended.fault:
            self.output.note(ended.fault.message)
        with self._writing() as (connection, job):
            if ended.fault:
                return leases.end_with_fault(connection, job, ended.fault)
            if ended.finished:
                return change_state(connection, job, JobState.SUCCEEDED, _why_finished(job))
            return leases.hand_back(connection, job, "The worker stopped, and handed the job back.")

    def _fall_back(self, damaged: Saved, older: list[Saved], error: DamagedFileError) -> None:
        step = older[0].step if older else 0
        reason = f"Checkpoint {damaged.id} is damaged: {error}. Going back to step {step:,}."
        self.output.note(reason)
        self._changes |= {"step": step, "resumed_from_step": step}
        with self._writing() as (connection, job):
            surplus = checkpoints.forget(connection, job, [damaged])
            metrics.rewind(connection, job, step)
            record_event(connection, job, reason, resumed_from_step=step)
        self._delete(surplus)

    def _delete(self, keys: list[str]) -> None:
        with suppress(StorageError):  # No row names them, so they cost only space.
            self._store.objects.delete(keys)

    @contextmanager
    def _writing(self) -> Iterator[tuple[sa.Connection, Row]]:
        with self._store.database.write() as connection:
            job = leases.fence(connection, self._lease)
            metrics.append(connection, job, self.samples)
            logs.append(connection, job, self.output.pending)
            yield connection, update(connection, job, **self._changes) if self._changes else job
        self.samples, self.output.pending, self._changes = [], [], {}


def _why_finished(job: Row) -> str:
    goal, score = job.resolved["stop"]["eval_return"], job.summary["last_eval_return"]
    if goal is not None and score is not None and score >= goal:
        return f"Evaluation reached {goal:g} at step {job.step:,}."
    if job.step < job.total_steps:
        return f"The time allowed by stop.seconds ran out at step {job.step:,}."
    return f"Trained for {job.step:,} steps."
