"""Learning from a rollout: all that A2C and A3C have in common."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rlyard_core.algorithms.exploring import Explorer
from rlyard_core.algorithms.learner import Setup
from rlyard_core.algorithms.optimizer import Optimizer, clip_gradients
from rlyard_core.algorithms.returns import advantages, explained_variance, standardize
from rlyard_core.algorithms.rollout import Rollout, RolloutCollector
from rlyard_core.arrays import Array, Place, State, in_place
from rlyard_core.backends.eager.actor_critic import EagerActorCritic
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.protocols import PolicyBatch, Sequences
from rlyard_core.envs.normalization import Normalizers, RunningMoments
from rlyard_core.networks.actors import ActorCritic
from rlyard_core.seeding import weight_generator
from rlyard_core.snapshot import Snapshot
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
            setup.blueprint, settings.use_critic, weight_generator(setup.seed)
        )
        self._optimizers = {
            name: Optimizer(settings.optimizer, module.to(setup.device), setup.backend, place)
            for name, module in self._networks.groups().items()
        }
        self._precision = Precision(spec.resources.precision, setup.device)
        self._kernels = setup.backend.actor_critic(self._networks, self._precision)
        self._normalizers = Normalizers(spec.env, setup.spaces.observations, place)
        # A whole sample of prior keeps the scale sane while the first returns are all alike.
        self._returns = RunningMoments(1, place, prior=1.0) if settings.normalize_returns else None

    @cached_property
    def explorer(self) -> Explorer:
        """Made on first use, since A3C's parent has no environments."""
        return Explorer(self._setup, self._networks.actor, self._kernels, self._normalizers)

    @cached_property
    def _collector(self) -> RolloutCollector:
        steps = self._settings.rollout_steps
        return RolloutCollector(self.explorer, self._setup.spaces, steps, self._normalizers)

    def train(self, rng: np.random.Generator, step: int) -> int:
        """Collect one rollout and learn from it. Returns the number of steps taken."""
        rollout = self._collector.collect(rng)
        self._learn(self._batch(rollout), rng, step)
        return rollout.agent_steps

    def pull(self) -> None:
        """Refresh the networks from the weights that the optimisers update."""
        for optimizer in self._optimizers.values():
            optimizer.pull()

    def snapshot(self) -> Snapshot:
        return self._setup.snapshot(self._networks.actor, self._normalizers)

    def arrays(self) -> State:
        return {
            "optimizers": {name: each.arrays() for name, each in self._optimizers.items()},
            "normalizers": self._normalizers.arrays(),
            "returns": self._returns.arrays() if self._returns else {},
            "precision": self._precision.arrays(),
        }

    def _batch(self, rollout: Rollout) -> PolicyBatch:
        """The rows of absent agents are left out of every statistic and every loss."""
        settings, peers, critic_memory = (
            self._settings,
            self._setup.peers,
            self.explorer.critic_memory,
        )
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
        kept = np.flatnonzero(rollout.present) if self._setup.spaces.agents else None
        counted = slice(None) if kept is None else kept
        estimates, returns = estimates[counted], (estimates + values.ravel())[counted]
        if settings.use_critic and (share := explained_variance(estimates, returns)) is not None:
            self._setup.window.add({Metric.EXPLAINED_VARIANCE: share})

        if self._returns:
            self._returns.update(peers.join(returns[:, None]))
            deviation = self._returns.deviation()
            estimates, returns = estimates / deviation, returns / deviation
        if settings.normalize_advantage:
            estimates = standardize(peers.join(estimates))[peers.share(len(estimates) * peers.size)]

        observations = _flat(rollout.observations[:-1])
        targets = (
            _flat(rollout.actions)[counted],
            estimates,
            returns if settings.use_critic else None,
        )
        if not rollout.memory.size:
            return PolicyBatch(observations[counted], *targets)
        actors, critics = (
            Sequences(rollout.starts[:-1], m, kept) for m in (rollout.memory, critic_memory)
        )
        return PolicyBatch(observations, *targets, (actors, critics))

    def _values(self, rollout: Rollout) -> tuple[Array, Array]:
        """The value of where each step began and of where it led, in units of reward."""
        if not self._settings.use_critic:
            return np.zeros_like(rollout.rewards), np.zeros_like(rollout.rewards)
        visited = _flat(rollout.observations)
        if rollout.memory.size:
            values = self._remembered_values(rollout)
        elif len(rollout.cut_observations):
            values = self._kernels.values(np.concatenate([visited, rollout.cut_observations]))
        else:
            values = self._kernels.values(visited)
        if self._returns:
            values *= self._returns.deviation()
        path = values[: len(visited)].reshape(rollout.starts.shape)
        next_values = path[1:].copy()
        next_values[rollout.cut] = values[len(visited) :]
        return path[:-1], next_values

    def _remembered_values(self, rollout: Rollout) -> Array:
        """A cut episode's last observation is read with that episode's memory."""
        kernels, explorer = self._kernels, self.explorer
        assert isinstance(kernels, EagerActorCritic)
        past = Sequences(rollout.starts, explorer.critic_memory)
        values, states = kernels.values_after(_flat(rollout.observations), past)
        assert states is not None
        states = states.reshape(*rollout.starts.shape, -1)[:-1]
        explorer.critic_memory = states[-1]
        if not (count := len(rollout.cut_observations)):
            return values
        past = Sequences(np.zeros((1, count), bool), states[rollout.cut])
        return np.concatenate([values, kernels.values_after(rollout.cut_observations, past)[0]])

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
        norms = clip_gradients(optimizers, self._settings.max_grad_norm, self._setup.peers)
        for name, optimizer in zip(groups, optimizers, strict=True):
            optimizer.step(rates[1] if name == "critic" else rates[0])
        self._setup.window.add(
            {_GRADIENT_NORMS[name]: norm for name, norm in zip(groups, norms, strict=True)}
        )


def _flat(steps: Array) -> Array:
    return steps.reshape(-1, *steps.shape[2:])
