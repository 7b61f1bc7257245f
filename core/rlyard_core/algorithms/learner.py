"""What the training loop asks of an algorithm."""

from dataclasses import dataclass
from typing import Protocol

from rlyard_core.arrays import State
from rlyard_core.backends import Backend, choose_backend
from rlyard_core.envs.spaces import Spaces
from rlyard_core.machine import choose_device
from rlyard_core.policy import Policy
from rlyard_core.window import Window
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.schedules import Schedule, pin, value_at

UNSAVED_ENVS = "the environments could not be saved and restored, so new episodes have begun"


@dataclass(frozen=True)
class Setup:
    """What a learner is built from. The spec is resolved."""

    spec: JobSpec
    spaces: Spaces
    window: Window

    @property
    def seed(self) -> int:
        assert self.spec.seed is not None
        return self.spec.seed

    @property
    def backend(self) -> Backend:
        return choose_backend(self.spec)

    @property
    def device(self) -> str:
        return choose_device(self.spec.resources.device)

    def scheduled(self, schedule: Schedule, step: int) -> float:
        return value_at(pin(schedule, self.spec.total_steps), step)

    def rates(self, step: int) -> tuple[float, float]:
        """The learning rates of the actor and the critic."""
        actor, critic = self.spec.algorithm.learning_rate, self.spec.algorithm.critic_learning_rate
        return self.scheduled(actor, step), self.scheduled(
            actor if critic is None else critic, step
        )


class Learner(Protocol):
    step: int

    def arrays(self) -> State:
        """Live views of the weights, the optimisers' averages and the running statistics."""

    def start(self, saved: State | None) -> str | None:
        """Get ready to train, from the beginning or from an earlier `state()`.

        Returns why the run may differ from one that was never interrupted, if it may.
        """

    def advance(self, rest_at: int) -> None:
        """Do a small piece of training. Once `step` reaches `rest_at`, none goes on unseen."""

    def policy(self) -> Policy:
        """A copy of the policy as it is now."""

    def state(self) -> State: ...

    def close(self) -> None: ...
