"""A2C (Mnih et al., 2016): one step along the policy gradient for each rollout."""

import math
from typing import Any

import numpy as np
from torch.nn.functional import mse_loss

from rlyard_core.algorithms.learner import Heartbeat
from rlyard_core.algorithms.on_policy.kernels import ActorCriticKernels, PolicyBatch
from rlyard_core.algorithms.on_policy.learner import OnPolicyLearner, Scheduled
from rlyard_core.algorithms.optimizer import OptimizerStep, on_the_host
from rlyard_core.arrays import Array, Report, Scalar
from rlyard_core.maths.losses import policy_gradient_loss
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import A2CSpec


class A2CKernels(ActorCriticKernels):
    def gradients(self, batch: PolicyBatch, entropy_coef: Scalar, value_coef: Scalar) -> Report:
        prediction = self.predict(batch)
        policy_loss = policy_gradient_loss(prediction.log_probs, self.tensor(batch.advantages))
        return self.backward(policy_loss, prediction, entropy_coef, value_coef)

    def value_gradients(self, observations: Array, returns: Array, value_coef: Scalar) -> Scalar:
        """Of value_coef (V(s) - R)^2 alone. Returns the squared error, unweighted."""
        features = self._features(self._critic, observations, None).features
        loss = mse_loss(self._value(features), self.tensor(returns))
        self._precision.differentiate(value_coef * loss, self._critic)
        return loss.detach()


class A2C(OnPolicyLearner[A2CKernels]):
    _definition = A2CKernels

    def _prepare(self) -> None:
        settings = self._settings  # They may be A3C's.
        self._critic_batch = settings.critic_batch_size if isinstance(settings, A2CSpec) else None
        changed = [vector for each in self._optimizers.values() for vector in each.vectors()]
        self._run_update = self._setup.recorder.record(self._update, self._example, changed)

    def _learn(
        self, batch: PolicyBatch, rng: np.random.Generator, step: int, heartbeat: Heartbeat
    ) -> None:
        now, batch = self._scheduled(step), self._standardized(batch)
        joint = batch._replace(returns=None) if self._critic_batch else batch
        steps = self._next_steps(now, without="critic" if joint.returns is None else None)
        report = self._run_update(joint, now.entropy_coef, now.value_coef, steps)
        self._record_metrics(on_the_host(report), now)
        if self._critic_batch:
            self._fit_critic(
                batch, math.ceil(self._critic_batch / self._setup.peers.size), rng, now
            )

    def _update(
        self,
        batch: PolicyBatch,
        entropy_coef: Scalar,
        value_coef: Scalar,
        steps: dict[str, OptimizerStep],
    ) -> Report:
        return self._kernels.gradients(batch, entropy_coef, value_coef) | self._apply(steps)

    def _fit_critic(
        self, batch: PolicyBatch, size: int, rng: np.random.Generator, now: Scheduled
    ) -> None:
        """One step for each shuffled minibatch."""
        assert batch.returns is not None
        order = rng.permutation(len(batch.returns))
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            observations, returns = batch.observations[rows], batch.returns[rows]
            loss = self._kernels.value_gradients(observations, returns, now.value_coef)
            norms = self._apply(self._next_steps(now, without="actor"))
            self._setup.window.add(on_the_host({Metric.VALUE_LOSS: loss, **norms}))

    def _example(self) -> tuple[Any, ...]:
        batch = self._example_batch(self._settings.rollout_steps * self._setup.spec.env.num_envs)
        return batch, 0.01, 0.5, dict.fromkeys(self._optimizers, (1e-3, 1))
