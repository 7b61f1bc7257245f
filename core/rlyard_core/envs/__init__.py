"""Making, stepping and saving environments. `batch.py` has the seam, and `sources/` the kinds."""

from rlyard_core.envs.batch import EnvBatch
from rlyard_core.envs.local import open_here
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.processes import ProcessBatch
from rlyard_core.envs.restarts import Restarts
from rlyard_core.spaces import Spaces


def open_envs(
    plan: BatchPlan, spaces: Spaces | None, restarts: Restarts, processes: int = 1
) -> EnvBatch:
    """Make the copies. With no `spaces`, the first is reset to find them out.

    Those in other processes are still being made, side by side, when this returns.
    """
    spec, copies = plan.spec, 1 if spaces and spaces.batch else len(plan.copies)
    count = copies if spec.isolate is True else min(processes, copies)
    if count > 1 or spec.isolate is True or spec.is_guarded:
        return ProcessBatch(plan, spaces, count, restarts)
    return open_here(plan, spaces)
