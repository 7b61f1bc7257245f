"""Soft actor-critic (Haarnoja et al., 2018)."""

import logging

import numpy as np

from rlyard_core.algorithms.learner import UNSAVED_ENVS, Setup
from rlyard_core.algorithms.optimizer import Optimizer, clip_gradients
from rlyard_core.algorithms.replay import Replay
from rlyard_core.algorithms.temperature import make_temperature
from rlyard_core.arrays import Array, State, copy_into
from rlyard_core.backends.protocols import ReplayBatch
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.envs.normalization import Normalizers, standardized
from rlyard_core.networks.actors import SoftActorCritic
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.policy import Policy
from rlyard_core.seeding import Stream, generator, seeds, weight_generator
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import SACSpec

log = logging.getLogger(__name__)


class SAC:
    def __init__(self, setup: Setup) -> None:
        spec, spaces, settings = setup.spec, setup.spaces, setup.spec.algorithm
        assert isinstance(settings, SACSpec)
        if settings.learning_starts >= spec.total_steps:
            log.warning("Nothing will be learned: learning_starts is not below total_steps.")
        self.step = 0
        self._setup, self._settings = setup, settings
        self._rng = generator(setup.seed, Stream.LEARNER)

        self._networks = SoftActorCritic(spaces, spec.network, weight_generator(setup.seed))
        for module in (self._networks.actor, self._networks.critics, self._networks.targets):
            module.to(setup.device)
        self._actor = Optimizer(settings.optimizer, self._networks.actor, setup.backend)
        self._critics = Optimizer(settings.optimizer, self._networks.critics, setup.backend)
        self._targets = FlatParameters(self._networks.targets)
        self._temperature = make_temperature(settings, setup.backend)
        self._kernels = setup.backend.sac(self._networks)

        self._replay = Replay(
            settings.buffer_size, spec.env.num_envs, spaces.observation_size, spaces.actions.size
        )
        self._normalizers = Normalizers(spec.env, spaces.observation_size)
        self._envs = EnvBatch(spec.env, spaces, setup.window)

    def arrays(self) -> State:
        return {
            "optimizers": {"actor": self._actor.arrays(), "critic": self._critics.arrays()},
            "targets": self._targets.by_name(self._targets.values),
            "temperature": self._temperature.arrays(),
            "normalizers": self._normalizers.arrays(),
        }

    def start(self, saved: State | None) -> str | None:
        replay_is_whole = True
        if saved:
            self.step = saved["step"]
            self._rng.bit_generator.state = saved["rng"]
            copy_into(self.arrays(), saved["agent"])
            replay_is_whole = self._replay.restore(saved["replay"])
        fresh = seeds(self._setup.seed, Stream.ENVS, self.step, count=len(self._envs))
        if not self._envs.start(fresh, saved and saved["envs"]):
            self._replay.cut_episodes()
            return UNSAVED_ENVS
        return None if replay_is_whole else "the older part of the replay buffer is lost"

    def advance(self, rest_at: int) -> None:
        settings = self._settings
        self._explore()
        is_due = self.step // len(self._envs) % settings.train_every == 0
        if is_due and self.step > settings.learning_starts:
            for _ in range(settings.gradient_steps):
                self._learn(self._sample())

    def policy(self) -> Policy:
        actor, standardizer = self._networks.actor, self._normalizers.standardizer()
        return Policy.snapshot(self._setup.spec, self._setup.spaces, actor, standardizer)

    def state(self) -> State:
        return {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "agent": self.arrays(),
            "replay": self._replay.state(),
            "envs": self._envs.state(),
        }

    def close(self) -> None:
        self._envs.close()

    def _explore(self) -> None:
        envs = self._envs
        observations = envs.observations.copy()
        if self.step < self._settings.learning_starts:
            shape = (len(envs), self._setup.spaces.actions.size)
            actions = self._rng.uniform(-1, 1, shape).astype(np.float32)
        else:
            seen = standardized(observations, self._normalizers.standardizer())
            actions = self._kernels.act(seen, self._noise(len(envs)))
        envs.step(actions)
        self._replay.add(observations, actions, envs)
        self._normalizers.observe(
            envs.successors[None],
            envs.rewards[None],
            envs.ended[None],
            envs.reward_sums,
            self._settings.gamma,
        )
        self.step += len(envs)

    def _sample(self) -> ReplayBatch:
        settings, normalizers = self._settings, self._normalizers
        batch = self._replay.sample(
            self._rng,
            settings.batch_size,
            settings.n_step,
            settings.gamma,
            normalizers.scale_rewards,
        )
        standardizer = normalizers.standardizer()
        return batch._replace(
            observations=standardized(batch.observations, standardizer),
            successors=standardized(batch.successors, standardizer),
        )

    def _learn(self, batch: ReplayBatch) -> None:
        settings, alpha = self._settings, self._temperature.value
        actor_rate, critic_rate = self._setup.rates(self.step)

        critic = self._kernels.critic_gradients(batch, alpha, self._noise(settings.batch_size))
        [critic_norm] = clip_gradients([self._critics], settings.max_grad_norm)
        self._critics.step(critic_rate)
        self._targets.values.lerp_(self._critics.weights, settings.tau)

        noise = self._noise(settings.batch_size)
        actor = self._kernels.actor_gradients(batch.observations, alpha, noise)
        [actor_norm] = clip_gradients([self._actor], settings.max_grad_norm)
        self._actor.step(actor_rate)

        self._setup.window.add(
            {
                **self._temperature.learn(actor.entropy, actor_rate),
                Metric.TEMPERATURE: alpha,
                Metric.POLICY_LOSS: actor.loss,
                Metric.VALUE_LOSS: critic.loss,
                Metric.ENTROPY: actor.entropy,
                Metric.Q_MEAN: critic.q_mean,
                Metric.Q_TARGET_MEAN: critic.target_mean,
                Metric.ACTOR_GRADIENT_NORM: actor_norm,
                Metric.CRITIC_GRADIENT_NORM: critic_norm,
                Metric.LEARNING_RATE: actor_rate,
                Metric.CRITIC_LEARNING_RATE: critic_rate,
            }
        )

    def _noise(self, rows: int) -> Array:
        return self._networks.actor.head.noise(self._rng, rows)
