"""Learning from a rollout: all that A2C and A3C have in common."""

from collections.abc import Sequence

import numpy as np

from rlyard_core.algorithms.learner import Setup
from rlyard_core.algorithms.optimizer import Optimizer, clip_gradients
from rlyard_core.algorithms.returns import advantages, explained_variance, standardize
from rlyard_core.algorithms.rollout import Rollout, RolloutCollector
from rlyard_core.arrays import Array, Place, State, in_place
from rlyard_core.backends.protocols import PolicyBatch
from rlyard_core.envs.normalization import Normalizers, RunningMoments
from rlyard_core.networks.actors import ActorCritic
from rlyard_core.policy import Policy
from rlyard_core.seeding import weight_generator
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import A2CSpec, ActorCriticSpec

_GRADIENT_NORMS = {
    "actor": Metric.ACTOR_GRADIENT_NORM,
    "shared": Metric.SHARED_GRADIENT_NORM,
    "critic": Metric.CRITIC_GRADIENT_NORM,
}


class ActorCriticAgent:
    """The networks, optimisers and running statistics, and the update that changes them."""

    def __init__(self, setup: Setup, place: Place = in_place) -> None:
        spec, settings = setup.spec, setup.spec.algorithm
        assert isinstance(settings, ActorCriticSpec)
        self._setup, self._settings = setup, settings
        self._critic_batch = settings.critic_batch_size if isinstance(settings, A2CSpec) else None
        self._networks = ActorCritic(
            setup.spaces, spec.network, settings.use_critic, weight_generator(setup.seed)
        )
        self._optimizers = {
            name: Optimizer(settings.optimizer, module.to(setup.device), setup.backend, place)
            for name, module in self._networks.groups().items()
        }
        self._kernels = setup.backend.actor_critic(self._networks)
        self._normalizers = Normalizers(spec.env, setup.spaces.observation_size, place)
        # A whole sample of prior keeps the scale sane while the first returns are all alike.
        self._returns = RunningMoments(1, place, prior=1.0) if settings.normalize_returns else None

    def collector(self) -> RolloutCollector:
        return RolloutCollector(self._setup, self._settings.rollout_steps, self._normalizers)

    def train(self, collector: RolloutCollector, rng: np.random.Generator, step: int) -> int:
        """Collect one rollout and learn from it. Returns the number of steps taken."""
        noise = self._networks.actor.head.noise(rng, *collector.shape)
        rollout = collector.collect(self._kernels.act, noise)
        self._learn(self._batch(rollout), rng, step)
        return rollout.rewards.size

    def pull(self) -> None:
        """Refresh the networks from the weights that the optimisers update."""
        for optimizer in self._optimizers.values():
            optimizer.pull()

    def policy(self) -> Policy:
        actor, standardizer = self._networks.actor, self._normalizers.standardizer()
        return Policy.snapshot(self._setup.spec, self._setup.spaces, actor, standardizer)

    def arrays(self) -> State:
        return {
            "optimizers": {name: each.arrays() for name, each in self._optimizers.items()},
            "normalizers": self._normalizers.arrays(),
            "returns": self._returns.arrays() if self._returns else {},
        }

    def _batch(self, rollout: Rollout) -> PolicyBatch:
        settings, rows = self._settings, rollout.rewards.size
        values, next_values = self._values(rollout)
        estimates = advantages(
            rollout.rewards,
            values,
            next_values,
            rollout.terminated,
            rollout.ended,
            settings.gamma,
            settings.gae_lambda,
        ).ravel()
        returns = estimates + values.ravel()
        if settings.use_critic and (share := explained_variance(estimates, returns)) is not None:
            self._setup.window.add({Metric.EXPLAINED_VARIANCE: share})

        if self._returns:
            self._returns.update(returns[:, None])
            deviation = self._returns.deviation()
            estimates, returns = estimates / deviation, returns / deviation
        if settings.normalize_advantage:
            estimates = standardize(estimates)
        return PolicyBatch(
            rollout.observations[:-1].reshape(rows, -1),
            rollout.actions.reshape(rows, *rollout.actions.shape[2:]),
            estimates,
            returns if settings.use_critic else None,
        )

    def _values(self, rollout: Rollout) -> tuple[Array, Array]:
        """The value of where each step began and of where it led, in units of reward."""
        if not self._settings.use_critic:
            return np.zeros_like(rollout.rewards), np.zeros_like(rollout.rewards)
        steps, envs, size = rollout.observations.shape
        values = self._kernels.values(
            np.concatenate([rollout.observations.reshape(-1, size), rollout.cut_observations])
        )
        if self._returns:
            values *= self._returns.deviation()
        path = values[: steps * envs].reshape(steps, envs)
        next_values = path[1:].copy()
        next_values[rollout.cut] = values[steps * envs :]
        return path[:-1], next_values

    def _learn(self, batch: PolicyBatch, rng: np.random.Generator, step: int) -> None:
        setup, settings = self._setup, self._settings
        rates = setup.rates(step)
        entropy_coef = setup.scheduled(settings.entropy_coef, step)
        value_coef = setup.scheduled(settings.value_coef, step)

        joint = batch._replace(returns=None) if self._critic_batch else batch
        losses = self._kernels.gradients(joint, entropy_coef, value_coef)
        self._apply(self._groups(without="critic" if joint.returns is None else None), rates)
        metrics: dict[str, float] = {
            Metric.POLICY_LOSS: losses.policy,
            Metric.ENTROPY_LOSS: -entropy_coef * losses.entropy,
            Metric.ENTROPY: losses.entropy,
            Metric.LEARNING_RATE: rates[0],
            Metric.ENTROPY_COEF: entropy_coef,
        }
        if losses.value is not None:
            metrics[Metric.VALUE_LOSS] = losses.value
        if settings.use_critic:
            metrics[Metric.CRITIC_LEARNING_RATE] = rates[1]
            metrics[Metric.VALUE_COEF] = value_coef
        setup.window.add(metrics)

        if self._critic_batch and batch.returns is not None:
            order = rng.permutation(len(batch.returns))
            for start in range(0, len(order), self._critic_batch):
                rows = order[start : start + self._critic_batch]
                loss = self._kernels.value_gradients(
                    batch.observations[rows], batch.returns[rows], value_coef
                )
                self._apply(self._groups(without="actor"), rates)
                setup.window.add({Metric.VALUE_LOSS: loss})

    def _groups(self, without: str | None) -> list[str]:
        return [name for name in self._optimizers if name != without]

    def _apply(self, groups: Sequence[str], rates: tuple[float, float]) -> None:
        optimizers = [self._optimizers[name] for name in groups]
        norms = clip_gradients(optimizers, self._settings.max_grad_norm)
        for name, optimizer in zip(groups, optimizers, strict=True):
            optimizer.step(rates[1] if name == "critic" else rates[0])
        self._setup.window.add(
            {_GRADIENT_NORMS[name]: norm for name, norm in zip(groups, norms, strict=True)}
        )
