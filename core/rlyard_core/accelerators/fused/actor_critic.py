"""The gradients of the on-policy losses."""

import numpy as np

from rlyard_core.accelerators.fused.draws import draw_choices, draw_gaussian
from rlyard_core.accelerators.fused.layers import (
    Dense,
    Stack,
    gradients_of,
    softmax,
    squared_error,
    values_of,
)
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.on_policy.kernels import ActorCriticKernels, PolicyBatch
from rlyard_core.algorithms.on_policy.ppo import PPOKernels
from rlyard_core.arrays import Array, Report
from rlyard_core.maths.distributions import HALF_LOG_TWO_PI
from rlyard_core.maths.losses import LARGEST_LOG_RATIO
from rlyard_core.networks.actors import ActorCritic
from rlyard_core.networks.heads import GaussianHead
from rlyard_core.networks.precision import Precision
from rlyard_schemas.metrics import Metric


class _Categorical:
    def act(self, logits: Array, noise: Array) -> Array:
        return draw_choices(logits, noise)

    def log_probs(self, logits: Array, actions: Array) -> Array:
        return softmax(logits)[1].take(np.arange(0, logits.size, logits.shape[1]) + actions)

    def differentiate(
        self, logits: Array, batch: PolicyBatch, entropy_coef: float
    ) -> tuple[float, float, Array]:
        """d_logits = (A (p - onehot(a)) + entropy_coef p (log p + H)) / rows."""
        rows = len(logits)
        row_starts = np.arange(0, logits.size, logits.shape[1])
        probs, log_probs = softmax(logits)
        taken = row_starts + batch.actions
        weights = batch.advantages / rows

        d_logits = probs * weights[:, None]
        d_logits.ravel()[taken] -= weights
        if entropy_coef:
            entropies = -(probs * log_probs).sum(1, keepdims=True)
            d_logits += (entropy_coef / rows) * probs * (log_probs + entropies)
        loss = -float(weights.dot(log_probs.take(taken)))
        return loss, -float(np.vdot(probs, log_probs)) / rows, d_logits


class _Gaussian:
    def __init__(self, head: GaussianHead) -> None:
        self._log_std, self._d_log_std = values_of(head.log_std), gradients_of(head.log_std)

    def act(self, means: Array, noise: Array) -> Array:
        return draw_gaussian(self._log_std, means, noise)

    def log_probs(self, means: Array, actions: Array) -> Array:
        scores = (actions - means) * np.exp(-self._log_std)
        log_probs: Array = (-0.5 * scores * scores - (self._log_std + HALF_LOG_TWO_PI)).sum(1)
        return log_probs

    def differentiate(
        self, means: Array, batch: PolicyBatch, entropy_coef: float
    ) -> tuple[float, float, Array]:
        """For z = (a - mean) / std: d_mean = -A z / std; d_log_std = A (1 - z^2) - entropy_coef."""
        precision = np.exp(-self._log_std)
        scores = (batch.actions - means) * precision
        weights = batch.advantages / len(means)
        total_weight = float(weights.sum())
        weighted_squares = weights.dot(scores * scores)

        self._d_log_std[:] = (total_weight - entropy_coef) - weighted_squares
        d_means = scores * -precision * weights[:, None]
        log_normalizer = float(self._log_std.sum()) + HALF_LOG_TWO_PI * len(precision)
        loss = 0.5 * float(weighted_squares.sum()) + total_weight * log_normalizer
        return loss, log_normalizer + 0.5 * len(precision), d_means


class _FusedActorCritic(ActorCriticKernels):
    def __init__(self, networks: ActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        head = networks.actor.head
        self._body = Stack(networks.actor.body)
        self._head = Dense(head.linear)
        self._distribution = _Gaussian(head) if isinstance(head, GaussianHead) else _Categorical()
        if critic := networks.critic:
            self._value_body = Stack(critic.body)
            self._value_head = Dense(critic.head)

    def act(self, observations: Array, noise: Array) -> Array:
        outputs = self._head.forward(self._body.forward(observations))
        return self._distribution.act(outputs, noise)

    def values(self, observations: Array) -> Array:
        return self._value_head.forward(self._value_body.forward(observations)).flatten()

    def _policy_gradient(
        self,
        features: Array,
        outputs: Array,
        batch: PolicyBatch,
        entropy_coef: float,
        value_coef: float,
    ) -> Report:
        """The gradients of A2C's loss, given the actor's forward pass."""
        policy_loss, entropy, d_outputs = self._distribution.differentiate(
            outputs, batch, entropy_coef
        )
        d_features = self._head.backward(d_outputs)

        report: Report = {Metric.POLICY_LOSS: policy_loss, Metric.ENTROPY: entropy}
        if batch.returns is not None and self._networks.shared:
            report[Metric.VALUE_LOSS], d_more = self._train_value_head(
                features, batch.returns, value_coef
            )
            d_features += d_more
        elif batch.returns is not None:
            report[Metric.VALUE_LOSS] = self.value_gradients(
                batch.observations, batch.returns, value_coef
            )

        self._body.learn(d_features)
        return report

    def value_gradients(self, observations: Array, returns: Array, value_coef: float) -> float:
        features = self._value_body.forward(observations)
        loss, d_features = self._train_value_head(features, returns, value_coef)
        self._value_body.learn(d_features)
        return loss

    def _train_value_head(
        self, features: Array, returns: Array, value_coef: float
    ) -> tuple[float, Array]:
        loss, d_values = squared_error(self._value_head.forward(features), returns, value_coef)
        return loss, self._value_head.backward(d_values)


class FusedA2C(_FusedActorCritic, A2CKernels):
    def gradients(self, batch: PolicyBatch, entropy_coef: float, value_coef: float) -> Report:
        outputs = self._head.forward(features := self._body.forward(batch.observations))
        return self._policy_gradient(features, outputs, batch, entropy_coef, value_coef)


class FusedPPO(_FusedActorCritic, PPOKernels):
    def gradients(
        self,
        batch: PolicyBatch,
        old_log_probs: Array,
        clip_range: float,
        entropy_coef: float,
        value_coef: float,
    ) -> Report:
        """A2C's, with r A in place of each advantage A, or 0 where the ratio r is clipped."""
        outputs = self._head.forward(features := self._body.forward(batch.observations))
        log_probs = self._distribution.log_probs(outputs, batch.actions)
        log_ratio = np.minimum(log_probs - old_log_probs, LARGEST_LOG_RATIO)
        ratio, rows = np.exp(log_ratio), len(log_ratio)
        clipped = np.minimum(np.maximum(ratio, 1 - clip_range), 1 + clip_range)
        gains, capped = ratio * batch.advantages, clipped * batch.advantages
        weighted = batch._replace(
            advantages=gains * ((gains <= capped) & (log_ratio < LARGEST_LOG_RATIO))
        )
        return self._policy_gradient(features, outputs, weighted, entropy_coef, value_coef) | {
            Metric.POLICY_LOSS: -float(np.minimum(gains, capped).sum()) / rows,
            Metric.KL: float((np.expm1(log_ratio) - log_ratio).sum()) / rows,
            Metric.CLIP_FRACTION: np.count_nonzero(ratio != clipped) / rows,
        }
