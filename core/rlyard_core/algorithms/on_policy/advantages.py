"""From a rollout to a batch to learn from: values, advantages and returns."""

import numpy as np

from rlyard_core.algorithms.learner import Setup
from rlyard_core.algorithms.on_policy.kernels import ActorCriticKernels, PolicyBatch
from rlyard_core.algorithms.on_policy.rollout import Rollout
from rlyard_core.arrays import Array, Place, State
from rlyard_core.maths.returns import advantages
from rlyard_core.maths.statistics import RunningMoments, explained_variance
from rlyard_core.networks.passes import Sequences
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import ActorCriticSpec


class AdvantageEstimator:
    def __init__(
        self, setup: Setup, settings: ActorCriticSpec, kernels: ActorCriticKernels, place: Place
    ) -> None:
        self._setup, self._settings, self._kernels = setup, settings, kernels
        # A whole sample of prior keeps the scale sane while the first returns are all alike.
        self._returns = RunningMoments(1, place, prior=1.0) if settings.normalize_returns else None

    def arrays(self) -> State:
        return self._returns.arrays() if self._returns else {}

    def estimate(self, rollout: Rollout, critic_memory: Array) -> tuple[PolicyBatch, Array]:
        """The batch, and the critic's memory after the rollout, given that before it.

        Fillers, such as the rows of absent agents, are left out of every statistic and every loss.
        """
        settings, setup = self._settings, self._setup
        kept = np.flatnonzero(rollout.present) if setup.has_fillers else None
        counted = slice(None) if kept is None else kept
        estimates, returns, share, later_memory = self._targets(rollout, critic_memory, counted)
        if settings.use_critic and share is not None:
            setup.window.add({Metric.EXPLAINED_VARIANCE: share})
        if self._returns:
            self._returns.update(setup.peers.join(returns[:, None]))
            deviation = self._returns.deviation()
            estimates, returns = estimates / deviation, returns / deviation

        observations, actions = _flat(rollout.observations[:-1]), _flat(rollout.actions)[counted]
        targets = actions, estimates, returns if settings.use_critic else None
        if not rollout.memory.size:
            return PolicyBatch(observations[counted], *targets), later_memory
        actors, critics = (
            Sequences(rollout.starts[:-1], memory, kept)
            for memory in (rollout.memory, critic_memory)
        )
        return PolicyBatch(observations, *targets, (actors, critics)), later_memory

    def _targets(
        self, rollout: Rollout, memory: Array, counted: Array | slice
    ) -> tuple[Array, Array, float | None, Array]:
        """The advantages and returns of the rows that count, the explained variance, the memory."""
        values, next_values, memory = self._values(rollout, memory)
        estimates = advantages(
            rollout.rewards,
            values,
            next_values,
            rollout.terminated,
            rollout.ended,
            self._settings.gamma,
            self._settings.gae_lambda,
        ).ravel()
        estimates, returns = estimates[counted], (estimates + values.ravel())[counted]
        return estimates, returns, explained_variance(estimates, returns), memory

    def _values(self, rollout: Rollout, memory: Array) -> tuple[Array, Array, Array]:
        """The value of where each step began and of where it led, and the memory afterwards."""
        if not self._settings.use_critic:
            return np.zeros_like(rollout.rewards), np.zeros_like(rollout.rewards), memory
        visited, cut = _flat(rollout.observations), rollout.cut_observations
        if memory.size:
            values, memory = self._recurrent_values(rollout, memory)
        else:
            values = self._kernels.values(np.concatenate([visited, cut]) if len(cut) else visited)
        if self._returns:
            values *= self._returns.deviation()  # Back to units of reward.
        path = values[: len(visited)].reshape(rollout.starts.shape)
        next_values = path[1:].copy()
        next_values[rollout.cut] = values[len(visited) :]
        return path[:-1], next_values, memory

    def _recurrent_values(self, rollout: Rollout, memory: Array) -> tuple[Array, Array]:
        """A cut episode's last observation is read with that episode's memory."""
        past = Sequences(rollout.starts, memory)
        values, states = self._kernels.recurrent_values(_flat(rollout.observations), past)
        states = states.reshape(*rollout.starts.shape, -1)[:-1]
        if count := len(rollout.cut_observations):
            past = Sequences(np.zeros((1, count), bool), states[rollout.cut])
            last_values, _ = self._kernels.recurrent_values(rollout.cut_observations, past)
            values = np.concatenate([values, last_values])
        return values, states[-1]


def _flat(steps: Array) -> Array:
    return steps.reshape(-1, *steps.shape[2:])
