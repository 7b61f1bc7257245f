"""The on-policy learner: collect a rollout, estimate its advantages, learn from it, and repeat."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch

from rlyard_core.algorithms.env_runner import EnvRunner
from rlyard_core.algorithms.learner import Heartbeat, Setup
from rlyard_core.algorithms.on_policy.advantages import AdvantageEstimator
from rlyard_core.algorithms.on_policy.kernels import ActorCriticKernels, PolicyBatch
from rlyard_core.algorithms.on_policy.rollout import RolloutCollector
from rlyard_core.algorithms.optimizer import Optimizer, OptimizerStep, clip_gradients
from rlyard_core.arrays import FINE_TUNING, Place, Report, State, copy_into, in_place
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.maths.statistics import standardize
from rlyard_core.networks.actors import ActorCritic
from rlyard_core.networks.precision import Precision
from rlyard_core.policies.normalization import Normalizers
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.seeding import Stream, generator, weight_generator
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import ActorCriticSpec

_Kernels = TypeVar("_Kernels", bound=ActorCriticKernels)

# A new critic's advantages are noise, so an inherited actor waits while it learns: for this many
# steps, or this share of the run if that is less.
_CRITIC_LEAD_STEPS, _CRITIC_LEAD_SHARE = 10_000, 0.1
_LOGIT_SHARE = 0.1  # What is left of an inherited actor's logits on a changed task.

_GRADIENT_NORMS = {
    "actor": Metric.ACTOR_GRADIENT_NORM,
    "shared": Metric.SHARED_GRADIENT_NORM,
    "critic": Metric.CRITIC_GRADIENT_NORM,
}


class Scheduled(NamedTuple):
    """The values of the schedules at one step."""

    learning_rate: float
    critic_learning_rate: float
    entropy_coef: float
    value_coef: float


class OnPolicyLearner(ABC, Generic[_Kernels]):
    """The networks, their optimisers and the loop. Only A3C's parent has no environments.

    A subclass names the kernels of its loss in `_definition`, and makes its updates in `_learn`.
    """

    _definition: type[_Kernels]

    def __init__(self, setup: Setup, place: Place = in_place, has_envs: bool = True) -> None:
        spec, settings, make = setup.spec, setup.spec.algorithm, setup.backend.make
        assert isinstance(settings, ActorCriticSpec)
        self.step = 0
        self._setup, self._settings = setup, settings
        self._rng = generator(setup.seed, Stream.LEARNER)
        plan, drawing = setup.blueprint, weight_generator(setup.seed)
        networks = ActorCritic(plan, settings.use_critic, drawing, settings.orthogonal_init)
        self._optimizers = {
            name: make(Optimizer, settings.optimizer, module.to(setup.device), place)
            for name, module in networks.groups().items()
        }
        self._precision = Precision(spec.resources.precision, setup.device)
        self._kernels = make(self._definition, networks, self._precision)
        codec = setup.spaces.observations
        self._normalizers = Normalizers(spec.env, codec, place, setup.is_fine_tuning)
        self._critic_is_behind = place(np.zeros(1, bool))  # Only the actor was inherited.
        self._estimator = make(AdvantageEstimator, setup, settings, self._kernels, place)
        self._prepare()
        if has_envs:
            self.runner = make(EnvRunner, setup, self._kernels, self._normalizers)
            steps, gamma = settings.rollout_steps, settings.gamma
            self._collector = make(RolloutCollector, self.runner, steps, self._normalizers, gamma)

    @property
    def envs(self) -> EnvBatch:
        return self.runner.envs

    def advance(self, rest_at: int, heartbeat: Heartbeat) -> None:
        self.step += self.train(self._rng, self.step, heartbeat)

    def train(self, rng: np.random.Generator, step: int, heartbeat: Heartbeat) -> int:
        """Collect one rollout and learn from it. Returns the number of steps taken."""
        runner = self.runner
        runner.follow_curriculum(step)
        rollout = self._collector.collect(rng, heartbeat)
        if not rollout.agent_steps:
            return 0
        batch, runner.critic_memory = self._estimator.estimate(rollout, runner.critic_memory)
        self._learn(batch, rng, step, heartbeat)
        if self._normalizers.have_just_changed:
            self._normalizers.have_just_changed = False
            self._explore_anew()
        return rollout.agent_steps

    def start(self, saved: State | None) -> str | None:
        if saved:
            self.step = saved["step"]
            self._rng.bit_generator.state = saved["rng"]
            copy_into(self.arrays(), saved["agent"])
        return self.runner.start(saved and saved["explorer"], self.step)

    def pull(self) -> None:
        """Refresh the networks from the weights that the optimisers update."""
        for optimizer in self._optimizers.values():
            optimizer.pull()

    def snapshot(self) -> Snapshot:
        return self._setup.snapshot(self._kernels.actor, self._normalizers)

    def arrays(self) -> State:
        fine_tuning = {FINE_TUNING: {"critic_is_behind": self._critic_is_behind}}
        return {
            "optimizers": {name: each.arrays() for name, each in self._optimizers.items()},
            "normalizers": self._normalizers.arrays(),
            "returns": self._estimator.arrays(),
            "precision": self._precision.arrays(),
            **(fine_tuning if self._setup.is_fine_tuning else {}),
        }

    def state(self) -> State:
        return {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "agent": self.arrays(),
            "explorer": self.runner.state(),
        }

    def close(self) -> None:
        self.runner.envs.close()

    @abstractmethod
    def _prepare(self) -> None:
        """Hand the recorder the functions that `_learn` will call."""

    @abstractmethod
    def _learn(
        self, batch: PolicyBatch, rng: np.random.Generator, step: int, heartbeat: Heartbeat
    ) -> None: ...

    def _explore_anew(self) -> None:
        """On a changed task, an inherited actor needs noise again. Its best actions stay."""
        named = self._optimizers["actor"].arrays()["weights"]  # The head's alone, if it is shared.
        head = {name.removeprefix("head."): torch.as_tensor(each) for name, each in named.items()}
        if "log_std" in head:
            head["log_std"].clamp_(min=self._settings.initial_log_std)
        for name in ("linear.weight", "linear.bias"):
            head[name][self._setup.spaces.actions.continuous :] *= _LOGIT_SHARE

    def _scheduled(self, step: int) -> Scheduled:
        setup, settings = self._setup, self._settings
        entropy_coef = setup.scheduled(settings.entropy_coef, step)
        value_coef = setup.scheduled(settings.value_coef, step)
        rate, critic_rate = setup.rates(step)
        lead = min(_CRITIC_LEAD_STEPS, int(_CRITIC_LEAD_SHARE * setup.spec.total_steps))
        actor_waits = step < lead and self._critic_is_behind[0]
        return Scheduled(0.0 if actor_waits else rate, critic_rate, entropy_coef, value_coef)

    def _standardized(self, batch: PolicyBatch) -> PolicyBatch:
        """With `normalize_advantage`, over the batches of all learners."""
        if not self._settings.normalize_advantage:
            return batch
        everyones = standardize(self._setup.peers.join(batch.advantages))
        return batch._replace(advantages=everyones[self._setup.peers.share(len(everyones))])

    def _next_steps(self, now: Scheduled, without: str | None = None) -> dict[str, OptimizerStep]:
        rates = {"critic": now.critic_learning_rate}
        return {
            name: each.next_step(rates.get(name, now.learning_rate))
            for name, each in self._optimizers.items()
            if name != without
        }

    def _apply(self, steps: dict[str, OptimizerStep]) -> Report:
        """Clip the gradients of the named optimisers, and take their steps."""
        optimizers = [self._optimizers[name] for name in steps]
        norms = clip_gradients(optimizers, self._settings.max_grad_norm, self._setup.peers)
        for optimizer, step in zip(optimizers, steps.values(), strict=True):
            optimizer.apply(step)
        return {_GRADIENT_NORMS[name]: norm for name, norm in zip(steps, norms, strict=True)}

    def _record_metrics(self, metrics: dict[str, float], now: Scheduled, times: int = 1) -> None:
        """`metrics` are the means of that many updates."""
        metrics[Metric.ENTROPY_LOSS] = -now.entropy_coef * metrics[Metric.ENTROPY]
        metrics[Metric.LEARNING_RATE] = now.learning_rate
        metrics[Metric.ENTROPY_COEF] = now.entropy_coef
        if self._settings.use_critic:
            metrics[Metric.CRITIC_LEARNING_RATE] = now.critic_learning_rate
            metrics[Metric.VALUE_COEF] = now.value_coef
        self._setup.window.add(metrics, times)

    def _example_batch(self, rows: int) -> PolicyBatch:
        """For the recorder to rehearse with."""
        rng, spaces = np.random.default_rng(0), self._setup.spaces
        estimates, returns = rng.standard_normal((2, rows), np.float32)
        shown, taken = spaces.observations.random(rng, rows), spaces.actions.uniform(rng, rows)
        return PolicyBatch(shown, taken, estimates, returns if self._settings.use_critic else None)
