"""Soft actor-critic (Haarnoja et al., 2018)."""

import logging
from functools import partial
from typing import Any

import numpy as np

from rlyard_core.algorithms.env_runner import EnvRunner
from rlyard_core.algorithms.learner import Heartbeat, Setup
from rlyard_core.algorithms.optimizer import Optimizer, OptimizerStep, clip_gradients, on_the_host
from rlyard_core.algorithms.sac.kernels import ActorReport, CriticReport, SacKernels
from rlyard_core.algorithms.sac.replay.buffer import Replay
from rlyard_core.algorithms.sac.replay.sampling import Sampler
from rlyard_core.algorithms.sac.temperature import FixedTemperature, LearnedTemperature
from rlyard_core.arrays import Array, Report, Scalar, State, copy_into
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.networks.actors import SoftActorCritic
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.networks.precision import Precision
from rlyard_core.policies.normalization import Normalizers, standardized
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.seeding import Stream, generator, weight_generator
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import SACSpec

log = logging.getLogger(__name__)

_ENTROPY_SHARE = "entropy_share"


class SAC:
    """Until `learning_starts`, actions are random and nothing is learned.

    In fine-tuning, the inherited actor acts instead and waits while the critics learn. They may be
    new, or value another task, and an actor that followed them at once would lose what it knows.
    """

    def __init__(self, setup: Setup) -> None:
        spec, spaces, settings = setup.spec, setup.spaces, setup.spec.algorithm
        assert isinstance(settings, SACSpec)
        if settings.learning_starts >= spec.total_steps:
            log.warning("Nothing will be learned: learning_starts is not below total_steps.")
        self.step = 0
        self._setup, self._settings = setup, settings
        self._rng = generator(setup.seed, Stream.LEARNER, *range(setup.peers.rank))

        make = setup.backend.make
        self._networks = SoftActorCritic(setup.blueprint, weight_generator(setup.seed))
        for module in (self._networks.actor, self._networks.critics, self._networks.targets):
            module.to(setup.device)
        self._actor = make(Optimizer, settings.optimizer, self._networks.actor)
        self._critics = make(Optimizer, settings.optimizer, self._networks.critics)
        self._targets = FlatParameters(self._networks.targets)
        self._temperature = (
            LearnedTemperature(settings, setup.backend, setup.peers)
            if settings.alpha == "auto"
            else FixedTemperature(settings.alpha)
        )
        self._precision = Precision(spec.resources.precision, setup.device)
        self._kernels = make(SacKernels, self._networks, self._precision)

        rows, learners = spec.env.num_envs * (spaces.agents or 1), setup.peers.size
        self._replay = Replay(spaces, settings.buffer_size // rows, rows // learners, setup.peers)
        codec = spaces.observations
        self._normalizers = Normalizers(spec.env, codec, are_inherited=setup.is_fine_tuning)
        scale_rewards = self._normalizers.scale_rewards
        self._sampler = make(
            Sampler, self._replay, spec, spaces, scale_rewards, setup.device, setup.has_fillers
        )
        record, changed = setup.recorder.record, [*self._critics.vectors(), self._targets.values]
        if settings.actor_every > 1 or setup.is_fine_tuning:
            self._run_critics = record(self._update, partial(self._example, False), changed)
        changed = [*changed, *self._actor.vectors()]
        self._run_both = record(self._update, partial(self._example, True), changed)
        self._runner = make(EnvRunner, setup, self._kernels, self._normalizers)

    @property
    def envs(self) -> EnvBatch:
        return self._runner.envs

    def arrays(self) -> State:
        return {
            "optimizers": {"actor": self._actor.arrays(), "critic": self._critics.arrays()},
            "targets": self._targets.by_name(self._targets.values) | self._targets.constants(),
            "temperature": self._temperature.arrays(),
            "normalizers": self._normalizers.arrays(),
            "precision": self._precision.arrays(),
        }

    def start(self, saved: State | None) -> str | None:
        replay_is_whole = True
        if saved:
            self.step = saved["step"]
            self._rng.bit_generator.state = saved["rng"]
            copy_into(self.arrays(), saved["agent"])
            replay_is_whole = self._replay.restore(saved["replay"])
        reason = self._runner.start(saved and saved["explorer"], self.step)
        if reason or not saved:
            self._replay.cut_episodes()
        return reason or (
            None if replay_is_whole else "the older part of the replay buffer is lost"
        )

    def advance(self, rest_at: int, heartbeat: Heartbeat) -> None:
        settings = self._settings
        self._runner.follow_curriculum(self.step)
        self._explore()
        is_due = self._replay.written % settings.train_every == 0
        critics_start = settings.learning_starts
        if self._setup.is_fine_tuning:
            critics_start = min(critics_start, settings.batch_size)
        if is_due and self.step > critics_start and self._can_sample():
            for _ in range(settings.gradient_steps):
                self._learn()
                heartbeat()

    def snapshot(self) -> Snapshot:
        return self._setup.snapshot(self._networks.actor, self._normalizers)

    def state(self) -> State:
        return {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "agent": self.arrays(),
            "replay": self._replay.state(),
            "explorer": self._runner.state(),
        }

    def close(self) -> None:
        self._runner.envs.close()

    def _explore(self) -> None:
        runner, buffers = self._runner, self._runner.buffers
        present = buffers.present.copy()
        runner.note_observations(self._normalizers, buffers.observations[None], present[None])
        is_random = self.step < self._settings.learning_starts and not self._setup.is_fine_tuning
        if not is_random or runner.memory.size:  # A memory must follow the whole episode.
            actions = self._act(runner.noise(self._rng, 1)[0])
        if is_random:
            actions = self._random_actions()
        self._replay.begin_step(buffers, actions)
        if lost := runner.step(actions):
            self._replay.discard_step(lost)
            present[lost] = False
        self._replay.end_step(buffers)
        if self._setup.spaces.agents:
            self._replay.credit_late_rewards(self._settings.gamma)
        runner.note_rewards(buffers.rewards[None], buffers.ended[None], present[None])
        self.step += runner.agent_steps(present)

    def _can_sample(self) -> bool:
        return not self._setup.has_fillers or self._replay.has_recent_transition()

    def _act(self, noise: Array) -> Array:
        raw, standardizer = self._runner.buffers.observations, self._normalizers.standardizer()
        return self._runner.act(standardized(raw, standardizer), noise)

    def _random_actions(self) -> Array:
        spaces, buffers = self._setup.spaces, self._runner.buffers
        hold = self._settings.warmup_hold_steps
        actions = spaces.random_actions(buffers.observations, self._rng)
        if hold > 1 and not spaces.masks:
            held = ~buffers.starts & (self._rng.random(len(actions)) >= 1 / hold)
            actions[held] = self._replay.newest("actions")[held]
        return actions

    def _learn(self) -> None:
        alpha, (actor_rate, critic_rate) = self._temperature.value, self._setup.rates(self.step)
        is_due = self._critics.steps % self._settings.actor_every == 0
        moves_actor = is_due and self.step > self._settings.learning_starts
        report = on_the_host(
            self._sample_and_update(alpha, actor_rate if moves_actor else None, critic_rate)
        )
        if moves_actor:
            entropy, share = report[Metric.ENTROPY], report.pop(_ENTROPY_SHARE)
            report |= self._temperature.learn(entropy, share, actor_rate)
        report[Metric.TEMPERATURE], report[Metric.LEARNING_RATE] = alpha, actor_rate
        report[Metric.CRITIC_LEARNING_RATE] = critic_rate
        self._setup.window.add(report)

    def _sample_and_update(
        self, alpha: float, actor_rate: float | None, critic_rate: float
    ) -> Report:
        """With no `actor_rate`, only the critics learn."""
        sample, rows = self._sampler.sample(self._rng, self._normalizers.standardizer())
        noise = self._networks.actor.head.noise(self._rng, 1 if actor_rate is None else 2, rows)
        given = sample, noise, alpha, self._critics.next_step(critic_rate)
        report: Report = (
            self._run_critics(*given)
            if actor_rate is None
            else self._run_both(*given, self._actor.next_step(actor_rate))
        )
        return report

    def _update(
        self,
        sample: Any,
        noise: Array,
        alpha: Scalar,
        critic_step: OptimizerStep,
        actor_step: OptimizerStep | None = None,
    ) -> Report:
        settings, peers, batch = self._settings, self._setup.peers, self._sampler.batch_of(sample)

        critic = self._kernels.critic_gradients(batch, alpha, noise[0])
        [critic_norm] = clip_gradients([self._critics], settings.max_grad_norm, peers)
        self._critics.apply(critic_step)
        self._targets.values.lerp_(self._critics.weights, settings.tau)
        if actor_step is None:
            return critic_metrics(critic, critic_norm)

        actor = self._kernels.actor_gradients(batch, alpha, noise[1])
        [actor_norm] = clip_gradients([self._actor], settings.max_grad_norm, peers)
        self._actor.apply(actor_step)
        return critic_metrics(critic, critic_norm) | actor_metrics(actor, actor_norm)

    def _example(self, moves_actor: bool) -> tuple[Any, ...]:
        rng, networks = np.random.default_rng(0), 1 + moves_actor
        sample = self._sampler.example(rng, self._normalizers.standardizer())
        noise = self._networks.actor.head.noise(rng, networks, self._settings.batch_size)
        return sample, noise, 0.1, *[(1e-3, 1)] * networks


def critic_metrics(report: CriticReport, gradient_norm: Scalar) -> Report:
    return {
        Metric.VALUE_LOSS: report.loss,
        Metric.Q_MEAN: report.q_mean,
        Metric.Q_TARGET_MEAN: report.target_mean,
        Metric.CRITIC_GRADIENT_NORM: gradient_norm,
    }


def actor_metrics(report: ActorReport, gradient_norm: Scalar) -> Report:
    return {
        Metric.POLICY_LOSS: report.loss,
        Metric.ENTROPY: report.entropy,
        Metric.ACTOR_GRADIENT_NORM: gradient_norm,
        _ENTROPY_SHARE: report.entropy_share,
    }
