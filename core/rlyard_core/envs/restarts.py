"""Counting the faults that a job survives."""

import logging
from dataclasses import dataclass

from rlyard_core.arrays import State
from rlyard_core.errors import TrainingError, reworded
from rlyard_schemas.errors import Fault
from rlyard_schemas.spec.job import EnvSpec

log = logging.getLogger(__name__)


def survivable(error: TrainingError, spec: EnvSpec) -> TrainingError:
    """A fault that a restart would get past. It names the setting if the job allows none."""
    hint = " To lose only that episode, set env.max_restarts."
    return error if spec.max_restarts else reworded(error, after=hint)


@dataclass
class Restarts:
    """One for a whole job: the trial run, training and evaluation, over all attempts."""

    limit: int
    count: int = 0
    first: Fault | None = None
    # In a process that reports to the job's, the faults that it has yet to report.
    unreported: list[Fault] | None = None

    def spend(self, fault: Fault) -> None:
        """Allow a restart for this fault, or raise the job's first."""
        self.first = self.first or fault
        if not self.limit:
            raise TrainingError(fault)
        if self.count >= self.limit:
            raise reworded(
                TrainingError(self.first),
                after=f" That was the first of {self.count + 1:,} faults, and env.max_restarts is "
                f"{self.limit:,}. The last: {fault.message}",
            )
        self.count += 1
        if self.unreported is not None:
            self.unreported.append(fault)
            return
        trace = f"\n{fault.traceback.rstrip()}" if fault.traceback else ""
        log.warning("Restart %d of %d. %s%s", self.count, self.limit, fault.message, trace)

    def state(self, has_secrets: bool) -> State:
        """An error may quote a secret, and only the log has that taken out."""
        first = self.first
        if first and has_secrets:
            first = Fault(code=first.code, message="The log's Restart 1 has the first cause.")
        return {"count": self.count, "first": first and first.model_dump(mode="json")}

    def restore(self, saved: State) -> None:
        self.count, self.first = saved["count"], saved["first"] and Fault(**saved["first"])
