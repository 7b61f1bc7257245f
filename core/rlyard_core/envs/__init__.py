"""Making, stepping and saving environments. `batch.py` has the seam, and `sources/` the kinds."""

from typing import Any

from rlyard_core.envs.batch import EnvBatch, Purpose
from rlyard_core.envs.local import LocalBatch
from rlyard_core.envs.processes import ProcessBatch
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec


def open_envs(
    spec: EnvSpec,
    code: UserCode,
    purpose: Purpose,
    copies: range,
    spaces: Spaces | None = None,
    kwargs: dict[str, Any] | None = None,
) -> EnvBatch:
    """Make the numbered copies. With no `spaces`, the first is reset to find them out.

    `kwargs` join the arguments that the spec gives the environment.
    """
    if purpose is Purpose.TRAINING and spec.processes > 1 and spaces:
        return ProcessBatch(spec, code, spaces)
    return LocalBatch(spec, code, purpose, copies, spaces, kwargs)
