"""Trying a policy on environments that training never touches."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rlyard_core.algorithms.learner import Setup
from rlyard_core.envs.batch import checked, env_failure
from rlyard_core.envs.factory import Env, make_env
from rlyard_core.envs.saving import OwnStateKeeper, choose_keeper
from rlyard_core.policy import Policy
from rlyard_core.seeding import Stream, seeds
from rlyard_schemas.metrics import Metric

_MOST_ENVS = 16


class _Episode:
    def __init__(self, env: Env, seed: int) -> None:
        self._env, self._shape = env, env.observation_space.shape or ()
        self.total, self.length, self.over = 0.0, 0, False
        try:
            observation, _ = env.reset(seed=seed)
            self.observation = checked(observation, self._shape)
        except Exception as error:
            raise env_failure("an evaluation environment", "reset", error) from error

    def step(self, action: object) -> None:
        try:
            observation, reward, terminated, truncated, _ = self._env.step(action)
            self.observation = checked(observation, self._shape)
            self.total += float(reward)
            if not math.isfinite(self.total):
                raise ValueError("the reward is NaN or infinite")
        except Exception as error:
            raise env_failure("an evaluation environment", "step", error) from error
        self.length += 1
        self.over = bool(terminated or truncated)


class Evaluator:
    """Plays a fixed set of episodes, each to its end.

    Taking the first episodes to finish would favour short ones. The episodes start alike at every
    evaluation of a job, so that a better score means a better policy and not a luckier start.
    """

    def __init__(self, setup: Setup) -> None:
        self._settings = settings = setup.spec.evaluation
        self._seeds = seeds(setup.seed, Stream.EVALUATION_ENVS, count=settings.episodes)
        [self._action_seed] = seeds(setup.seed, Stream.EVALUATION_ACTIONS, count=1)
        self._envs = [make_env(setup.spec.env) for _ in range(min(settings.episodes, _MOST_ENVS))]
        self._keeper = choose_keeper(self._envs, setup.spaces)
        self._is_used = False

    def state(self) -> list[Any] | None:
        """An environment with a state of its own may carry some of it past a seeded reset."""
        if self._is_used and isinstance(self._keeper, OwnStateKeeper):
            return self._keeper.save([])
        return None

    def restore(self, saved: list[Any] | None) -> None:
        lengths = [0] * len(self._envs)
        self._is_used = saved is not None and self._keeper.restore(saved, lengths, np.zeros(0))

    def evaluate(self, policy: Policy, on_step: Callable[[], None]) -> dict[str, float]:
        policy.seed(self._action_seed)
        self._is_used = True
        played: list[_Episode] = []
        for start in range(0, len(self._seeds), len(self._envs)):
            episodes = list(map(_Episode, self._envs, self._seeds[start:]))
            self._play(policy, episodes, on_step)
            played += episodes
        totals = np.array([episode.total for episode in played])
        return {
            Metric.EVAL_RETURN_MEAN: float(totals.mean()),
            Metric.EVAL_RETURN_STD: float(totals.std()),
            Metric.EVAL_LENGTH_MEAN: float(np.mean([episode.length for episode in played])),
        }

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _play(self, policy: Policy, episodes: list[_Episode], on_step: Callable[[], None]) -> None:
        for _ in range(self._settings.max_episode_steps):
            observations = np.array([episode.observation for episode in episodes], np.float32)
            actions, _state = policy.predict(
                observations, deterministic=self._settings.deterministic
            )
            for episode, action in zip(episodes, actions, strict=True):
                episode.step(action)
            on_step()
            if not (episodes := [episode for episode in episodes if not episode.over]):
                return
