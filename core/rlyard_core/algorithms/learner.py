"""What the training loop asks of an algorithm, and what it gives one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from rlyard_core.algorithms.backend import Backend, Recorder
from rlyard_core.arrays import State
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.envs.restarts import Restarts
from rlyard_core.networks.actors import Actor, Blueprint
from rlyard_core.policies.normalization import Normalizers
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.peers import Peers
from rlyard_core.runtime.seeding import SEED_BITS
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_core.window import Window
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.schedules import Schedule, pin, value_at

# Shows that work goes on, so that a long piece of it is not taken for a stall.
Heartbeat = Callable[[], None]


class Learner(Protocol):
    @property
    def step(self) -> int: ...

    @property
    def envs(self) -> EnvBatch | None:
        """Training's copies, unless other learners or actors have some."""

    def arrays(self) -> State:
        """Live views of the weights, the optimisers' averages and the running statistics."""

    def start(self, saved: State | None) -> str | None:
        """Get ready to train, from the beginning or from an earlier `state()`.

        With `envs`, it may be called again without a state, to begin new episodes.
        Returns why the run may differ from one that was never interrupted, if it may.
        """

    def advance(self, rest_at: int, heartbeat: Heartbeat) -> None:
        """Train a little: one step or one rollout, with its updates.

        A learner that also trains between calls must pause once `step` has reached `rest_at`.
        """

    def snapshot(self) -> Snapshot:
        """A copy of the policy as it is now."""

    def state(self) -> State: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Setup:
    """What a learner is built from. The spec is resolved."""

    spec: JobSpec
    spaces: Spaces
    code: UserCode
    device: str
    backend: Backend
    evaluation_seed_bits: int = SEED_BITS
    restarts: Restarts = field(default_factory=lambda: Restarts(0))
    has_fillers: bool = False  # Some rows of some steps do not count: `present` says which do.
    is_fine_tuning: bool = False  # The run began from another's weights.
    window: Window = field(default_factory=Window)
    peers: Peers = field(default_factory=Peers)
    stages: dict[str, int] = field(default_factory=dict)  # By attribute, once past the first.

    @property
    def seed(self) -> int:
        assert self.spec.seed is not None
        return self.spec.seed

    @cached_property
    def recorder(self) -> Recorder:
        return self.backend.make(Recorder, self.device)

    @property
    def blueprint(self) -> Blueprint:
        settings = self.spec.algorithm
        return Blueprint(
            self.spaces, self.spec.network, self.code, settings.sde, settings.initial_log_std
        )

    def snapshot(self, actor: Actor, normalizers: Normalizers) -> Snapshot:
        standardizer, bits = normalizers.standardizer(), self.evaluation_seed_bits
        return Snapshot.of(self.spec, self.spaces, self.code, actor, standardizer, bits)

    def scheduled(self, schedule: Schedule, step: int) -> float:
        if isinstance(schedule, float):
            return schedule
        return value_at(pin(schedule, self.spec.total_steps), step)

    def attributes(self, step: int) -> dict[str, Any]:
        """The values that `env.curriculum` gives to training's environments."""
        return {
            each.attribute: each.value(step, self.stages.get(each.attribute, 0))
            for each in self.spec.env.curriculum
        }

    def rates(self, step: int) -> tuple[float, float]:
        """The learning rates of the actor and the critic."""
        actor, critic = self.spec.algorithm.learning_rate, self.spec.algorithm.critic_learning_rate
        rate = self.scheduled(actor, step)
        return rate, rate if critic is None else self.scheduled(critic, step)
