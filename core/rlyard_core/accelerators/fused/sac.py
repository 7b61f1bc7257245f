"""The gradients of SAC's losses."""

import numpy as np

from rlyard_core.accelerators.fused.draws import SquashedDraw, draw_choices, draw_squashed
from rlyard_core.accelerators.fused.layers import Stack, softmax, squared_error
from rlyard_core.algorithms.sac.kernels import ActorReport, CriticReport, SacKernels
from rlyard_core.algorithms.sac.replay.sampling import ReplayBatch
from rlyard_core.arrays import Array
from rlyard_core.networks.actors import SoftActorCritic, twins_of
from rlyard_core.networks.heads import CategoricalHead
from rlyard_core.networks.precision import Precision


def fused_sac(networks: SoftActorCritic, precision: Precision) -> SacKernels:
    is_discrete = isinstance(networks.actor.head, CategoricalHead)
    return (FusedDiscreteSac if is_discrete else FusedSac)(networks, precision)


class _Networks(SacKernels):
    def __init__(self, networks: SoftActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        self._policy = actor = Stack(networks.actor.body, networks.actor.head.linear)
        self._twins = [Stack(c.body, c.head, beside=actor) for c in twins_of(networks.critics)]
        self._target_twins = [Stack(c.body, c.head, over=actor) for c in twins_of(networks.targets)]


class FusedDiscreteSac(_Networks):
    def act(self, observations: Array, noise: Array) -> Array:
        return draw_choices(self._policy.forward(observations), noise)

    def critic_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> CriticReport:
        probs, _, soft_q = self._soft_q(self._target_twins, batch.successors, alpha)
        targets = batch.rewards + batch.discounts * (probs * soft_q).sum(1)
        taken = np.arange(len(targets)), batch.actions

        loss = q_total = 0.0
        for critic in self._twins:
            options = critic.forward(batch.observations)
            error, d_q = squared_error((q := options[taken])[:, None], targets, weight=0.5)
            d_options = np.zeros_like(options)
            d_options[taken] = d_q[:, 0]
            critic.learn(d_options)
            loss += error / 2
            q_total += float(q.sum()) / 2
        return CriticReport(loss, q_total / len(targets), float(targets.sum()) / len(targets))

    def actor_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> ActorReport:
        """d_logits = p (V - soft_q) / rows, where V is the mean of soft_q under p."""
        probs, log_probs, soft_q = self._soft_q(self._twins, batch.observations, alpha)
        values, rows = (probs * soft_q).sum(1, keepdims=True), len(probs)
        self._policy.learn(probs * (values - soft_q) / rows)
        return ActorReport(-float(values.sum()) / rows, -float(np.vdot(probs, log_probs)) / rows)

    def _soft_q(
        self, critics: list[Stack], observations: Array, alpha: float
    ) -> tuple[Array, Array, Array]:
        probs, log_probs = softmax(self._policy.forward(observations))
        q = np.minimum(*(critic.forward(observations) for critic in critics))
        return probs, log_probs, q - alpha * log_probs


class FusedSac(_Networks):
    def act(self, observations: Array, noise: Array) -> Array:
        return self._draw(observations, noise).actions

    def critic_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> CriticReport:
        following = self._draw(batch.successors, noise)
        both = _q_values(self._target_twins, batch.successors, following.actions)
        next_q = np.minimum(*both)[:, 0]
        targets = batch.rewards + batch.discounts * (next_q - alpha * following.log_probs(noise))

        loss = q_total = 0.0
        inputs = np.concatenate([batch.observations, batch.actions], axis=1)
        for critic in self._twins:
            error, d_q = squared_error(q := critic.forward(inputs), targets, weight=0.5)
            critic.learn(d_q)
            loss += error / 2
            q_total += float(q.sum()) / 2
        return CriticReport(loss, q_total / len(targets), float(targets.sum()) / len(targets))

    def actor_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> ActorReport:
        observations = batch.observations
        rows, observation_size = observations.shape
        draw = self._draw(observations, noise)
        first, second = _q_values(self._twins, observations, draw.actions)

        # A row's gradient flows only through the critic that won its minimum, so each critic
        # passes back its own rows: half the work of passing all rows through both.
        first_wins = (first <= second)[:, 0]
        d_actions = np.empty_like(draw.actions)
        for critic, wins in zip(self._twins, (first_wins, ~first_wins), strict=True):
            won = wins.nonzero()[0]
            d_q = np.full((len(won), 1), -1 / rows, np.float32)
            d_actions[won] = critic.pass_back(d_q, won)[:, observation_size:]

        # log pi depends on raw through -log(1 - tanh(raw)^2), whose slope is 2 tanh(raw).
        d_raw = d_actions * (1 - draw.actions * draw.actions) + (2 * alpha / rows) * draw.actions
        d_log_std = d_raw * draw.offsets - alpha / rows
        d_log_std *= draw.log_std == draw.unclamped_log_std
        self._policy.learn(np.concatenate([d_raw, d_log_std], axis=1))

        entropy = -float(draw.log_probs(noise).sum()) / rows
        q_mean = float(np.minimum(first, second).sum()) / rows
        return ActorReport(-alpha * entropy - q_mean, entropy)

    def _draw(self, observations: Array, noise: Array) -> SquashedDraw:
        return draw_squashed(self._policy.forward(observations), noise)


def _q_values(critics: list[Stack], observations: Array, actions: Array) -> list[Array]:
    inputs = np.concatenate([observations, actions], axis=1)
    return [critic.forward(inputs) for critic in critics]
