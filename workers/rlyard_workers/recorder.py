"""Every write of one attempt. Each passes the fence, so none lands once the lease is lost."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa

from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import JobState, StopReason
from rlyard_store import jobs
from rlyard_store.database import DatabaseFullError, DatabaseUnavailableError, Row
from rlyard_store.kinds import Kind
from rlyard_store.objects import StorageError, StorageFullError
from rlyard_store.results import logs, metrics
from rlyard_store.scheduling import leases
from rlyard_store.scheduling.leases import Lease, LeaseLostError
from rlyard_store.scheduling.transitions import change_state, update
from rlyard_store.store import Store
from rlyard_workers.messages import Ended, Installed, Measured, Progress, Started
from rlyard_workers.processes.output import Output
from rlyard_workers.secrets import Redactor

Result = TypeVar("Result")

_OUTAGE_SECONDS = 600.0
_OUTAGE_SECONDS_IN_A_HURRY = 10.0
_RETRY_SECONDS = 0.5


class Recorder:
    """Gathers metrics, log lines and progress, and commits them with whatever is written next."""

    def __init__(
        self, store: Store, lease: Lease, step: int = 0, secrets: dict[str, str] | None = None
    ) -> None:
        """The values of `secrets` are kept out of all that it writes."""
        self._database, self.lease = store.database, lease
        self.step = step  # The last that the job has reported.
        self.redactor, limits = Redactor(secrets or {}), store.settings
        self.output = Output(limits.max_log_lines, limits.max_log_bytes, self.redactor)
        self.samples: list[Sample] = []
        self.changes: dict[str, Any] = {}
        self.abandoned = False
        self.in_a_hurry = False
        self._commits = 0
        self._requirements: dict[str, str] = {}

    def installed(self, message: Installed) -> None:
        self._requirements = message.versions

    def started(self, message: Started) -> None:
        self.changes |= message.model_dump(include={"resolved", "device", "backend"})
        self.changes["versions"] = self._requirements | message.versions
        self.changes["total_steps"] = message.resolved["total_steps"]
        if self.lease.attempt > 1:
            self.changes["resumed_exactly"] = message.inexact_reason is None
            if message.inexact_reason:
                reason = self.redactor.text(message.inexact_reason)
                self.output.note(f"This resume is not exact: {reason}.")
        self.write(jobs.index_text)

    def progressed(self, message: Progress) -> None:
        self.reached(message.step)
        self.changes["summary"] = self.redactor.summary(message.summary).model_dump()

    def measured(self, message: Measured) -> None:
        self.reached(message.sample.step)
        self.samples.append(message.sample)

    def reached(self, step: int) -> None:
        self.step = self.changes["step"] = step

    def flush(self) -> None:
        if self.changes or self.samples or self.output.pending:
            self.write(lambda connection, job: None)

    def conclude(self, ended: Ended) -> Row | None:
        fault = ended.fault and self.redactor.fault(ended.fault)

        def end(connection: sa.Connection, job: Row) -> Row:
            if fault:
                return leases.end_with_fault(connection, job, fault)
            if ended.finished:
                return change_state(connection, job, JobState.SUCCEEDED, _why_finished(job))
            return leases.hand_back(connection, job, ended.why_stopped)

        if fault:
            self.output.note(fault.message)
        return self.write(end, urgent=True)

    def write(
        self, action: Callable[[sa.Connection, Row], Result], *, urgent: bool = False
    ) -> Result | None:
        """Commit exactly once, through an outage. Gives None if the commit's answer was lost."""

        def commit() -> Result | None:
            with self._database.write(urgent=urgent) as connection:
                job = leases.fence(connection, self.lease)
                if job.commits > self._commits:
                    return None
                if self.samples and self.samples[0].step == job.resumed_from_step:
                    # It stopped inside this step's evaluation, which another attempt has finished.
                    metrics.rewind(connection, job, job.resumed_from_step - 1)
                metrics.append(connection, job, self.samples)
                logs.append(connection, job, self.output.pending)
                job = update(connection, job, commits=self._commits + 1, **self.changes)
                return action(connection, job)

        result = self.persist(commit)
        self._commits += 1
        self.samples, self.output.pending, self.changes = [], [], {}
        return result

    def persist(self, action: Callable[[], Result]) -> Result:
        """Try again until the database or the storage is back, or has been gone for too long.

        A person has to clear a full disk, so it is waited for either without limit or not at all.
        """
        began = time.monotonic()
        while not self.abandoned:
            try:
                return action()
            except (DatabaseUnavailableError, StorageError) as error:
                if isinstance(error, DatabaseFullError | StorageFullError):
                    patience = 0 if self.in_a_hurry else math.inf
                else:
                    patience = _OUTAGE_SECONDS_IN_A_HURRY if self.in_a_hurry else _OUTAGE_SECONDS
                if time.monotonic() - began > patience:
                    raise
                time.sleep(_RETRY_SECONDS)
        raise LeaseLostError


def _why_finished(job: Row) -> str:
    if job.kind == Kind.EVALUATION:
        return "Each policy has had its turn in each scenario."
    match job.summary["stop_reason"]:
        case StopReason.EVAL_RETURN:
            goal = job.resolved["stop"]["eval_return"]
            return f"Evaluation reached {goal:g} at step {job.step:,}."
        case StopReason.OBJECTIVE:
            goal = job.resolved["stop"]["objective"]
            return f"The objective reached {goal:g} at step {job.step:,}."
        case StopReason.SECONDS:
            return f"The time allowed by stop.seconds ran out at step {job.step:,}."
        case StopReason.PATIENCE:
            count = job.resolved["stop"]["patience"]
            return f"It stopped gaining: stop.patience of {count:,} ran out at step {job.step:,}."
    is_cap = "total_steps" not in job.spec and job.resolved["stop"].get("patience")
    return (
        f"Trained for {job.step:,} steps{', the cap for a job with no budget' if is_cap else ''}."
    )
