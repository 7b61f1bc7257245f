"""All that a process needs to make a batch's copies."""

from dataclasses import dataclass, field
from typing import Any

from rlyard_core.envs.attributes import Attributes
from rlyard_core.envs.batch import Purpose
from rlyard_core.envs.factory import make_env
from rlyard_core.errors import TrainingError, reworded
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.spec.job import EnvSpec

FEW_COPIES = (
    " A job needs several at once. If only a few can be alive, set env.max_copies, and if only "
    "one in a process, env.isolate."
)


@dataclass(frozen=True)
class BatchPlan:
    spec: EnvSpec
    code: UserCode
    purpose: Purpose
    copies: range  # Their numbers. An environment that is a batch is made once, whatever they are.
    seed: int = 0  # For the global generators of a new process.
    kwargs: dict[str, Any] = field(default_factory=dict)  # These join the spec's.
    attributes: Attributes = field(default_factory=dict)  # Set before each copy's first episode.
    options: dict[str, Any] | None = None  # Each reset that we call gets a copy of these.

    @property
    def noun(self) -> str:
        return "evaluation environment" if self.purpose is Purpose.EVALUATION else "environment"

    def make(self) -> Any:
        try:
            return make_env(self.spec, self.code, **self.kwargs)
        except TrainingError as error:
            is_alone = self.purpose is Purpose.TRIAL or self.spec.max_copies == 1
            if is_alone or error.fault.code != FaultCode.ENV_ERROR:
                raise
            raise reworded(error, after=FEW_COPIES) from error
