"""PPO (Schulman et al., 2017): epochs of clipped updates, in minibatches, from each rollout."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from rlyard_core.algorithms.learner import Heartbeat
from rlyard_core.algorithms.on_policy.kernels import ActorCriticKernels, PolicyBatch
from rlyard_core.algorithms.on_policy.learner import OnPolicyLearner, Scheduled
from rlyard_core.algorithms.optimizer import on_the_host
from rlyard_core.arrays import Array, Report, Scalar
from rlyard_core.maths.losses import clipped_surrogate_loss
from rlyard_core.networks.passes import Sequences
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import PPOSpec

KL_MARGIN = 1.5  # Over `target_kl`, as in Spinning Up and Stable-Baselines3.


class PPOKernels(ActorCriticKernels):
    rows_at_once = 1024  # A rollout of images can be far larger than a minibatch.

    @torch.no_grad()
    def log_probs(self, batch: PolicyBatch) -> Array:
        return self.predict(batch._replace(returns=None)).log_probs.cpu().numpy()

    def gradients(
        self,
        batch: PolicyBatch,
        old_log_probs: Array,
        clip_range: Scalar,
        entropy_coef: Scalar,
        value_coef: Scalar,
    ) -> Report:
        prediction = self.predict(batch)
        old, advantages = self.tensor(old_log_probs), self.tensor(batch.advantages)
        loss, kl, clipped = clipped_surrogate_loss(
            prediction.log_probs, old, advantages, clip_range
        )
        report = self.backward(loss, prediction, entropy_coef, value_coef)
        return report | {Metric.KL: kl, Metric.CLIP_FRACTION: clipped}


class PPO(OnPolicyLearner[PPOKernels]):
    _settings: PPOSpec
    _definition = PPOKernels

    def _prepare(self) -> None:
        setup = self._setup
        self._batch_size = self._settings.batch_size // setup.peers.size

        # Two recordings, since the KL decides between a gradient and its step.
        record, optimizers = setup.recorder.record, self._optimizers.values()
        gradients = [each.gradients for each in optimizers]
        samples = self._settings.rollout_steps * setup.spec.env.num_envs
        self._gradients_by_size = {
            size: record(self._kernels.gradients, partial(self._example, size), gradients)
            for size in dict.fromkeys(map(len, _split(np.arange(samples), self._batch_size)))
        }
        changed = [*gradients, *(vector for each in optimizers for vector in each.vectors())]
        self._run_apply = record(self._apply, self._example_steps, changed)
        for each in gradients:
            each.zero_()  # No backward pass overwrites those of frozen weights.

    def _learn(
        self, batch: PolicyBatch, rng: np.random.Generator, step: int, heartbeat: Heartbeat
    ) -> None:
        now = self._scheduled(step)
        clip_range = self._setup.scheduled(self._settings.clip_range, step)
        self._setup.window.add({Metric.CLIP_RANGE: clip_range})
        old_log_probs = self._kernels.log_probs(batch)  # No weight has moved since acting.
        shuffling = np.random.default_rng(rng.integers(2**63))  # Acting draws from `rng`.
        for _ in range(self._settings.epochs):
            if not self._epoch(batch, old_log_probs, clip_range, now, shuffling, heartbeat):
                return

    def _epoch(
        self,
        batch: PolicyBatch,
        old_log_probs: Array,
        clip_range: float,
        now: Scheduled,
        shuffling: np.random.Generator,
        heartbeat: Heartbeat,
    ) -> bool:
        """Returns False if it stopped early, at `target_kl`."""
        for minibatch, samples in minibatches(batch, self._batch_size, shuffling):
            gradients = self._gradients_by_size.get(len(samples), self._kernels.gradients)
            report = gradients(
                self._standardized(minibatch),
                old_log_probs[samples],
                clip_range,
                now.entropy_coef,
                now.value_coef,
            )
            self._record_metrics(metrics := on_the_host(report), now)
            if self._has_gone_too_far(metrics[Metric.KL]):
                return False
            self._setup.window.add(on_the_host(self._run_apply(self._next_steps(now))))
            heartbeat()
        return True

    def _has_gone_too_far(self, kl: float) -> bool:
        """By the mean over all learners, so that they stop together."""
        if (target := self._settings.target_kl) is None:
            return False
        return bool(self._setup.peers.join(np.array([kl])).mean() > KL_MARGIN * target)

    def _example(self, size: int) -> tuple[Any, ...]:
        return self._example_batch(size), np.full(size, -1, np.float32), 0.2, 0.01, 0.5

    def _example_steps(self) -> tuple[Any, ...]:
        for optimizer in self._optimizers.values():
            optimizer.gradients.fill_(1)  # A step must move something, to be checked.
        return (dict.fromkeys(self._optimizers, (1e-3, 1)),)


def minibatches(
    batch: PolicyBatch, size: int, rng: np.random.Generator
) -> Iterator[tuple[PolicyBatch, Array]]:
    """One shuffled epoch, each minibatch with the indices of its samples in the batch."""
    if batch.sequences is None:
        for samples in _split(rng.permutation(len(batch.actions)), size):
            yield _take(batch, samples, samples, None), samples
        return
    # A memory needs whole sequences, which are the columns of the rollout's (steps, rows).
    actors, critics = batch.sequences
    steps, width = actors.starts.shape
    grid = np.arange(steps * width).reshape(steps, width)
    kept = grid.ravel() if actors.kept is None else actors.kept
    for columns in _split(rng.permutation(np.unique(kept % width)), size // steps):
        rows = grid[:, columns].ravel()
        counted = np.flatnonzero(np.isin(rows, kept))
        samples = np.searchsorted(kept, rows[counted])
        sequences = _columns(actors, columns, counted), _columns(critics, columns, counted)
        yield _take(batch, rows, samples, sequences), samples


def _split(items: Array, most: int) -> list[Array]:
    """As evenly as can be, since a last minibatch of a few samples would be mostly noise."""
    return np.array_split(items, math.ceil(len(items) / most))


def _take(
    batch: PolicyBatch, rows: Array, samples: Array, sequences: tuple[Sequences, Sequences] | None
) -> PolicyBatch:
    returns = None if batch.returns is None else batch.returns[samples]
    actions, advantages = batch.actions[samples], batch.advantages[samples]
    return PolicyBatch(batch.observations[rows], actions, advantages, returns, sequences)


def _columns(sequences: Sequences, columns: Array, kept: Array) -> Sequences:
    assert sequences.state is not None
    return Sequences(sequences.starts[:, columns], sequences.state[columns], kept)
