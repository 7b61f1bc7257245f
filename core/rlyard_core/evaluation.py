"""Trying a policy in a fixed set of episodes."""

import math
import time
from collections.abc import Callable

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.envs.batch import EnvBatch, Episode
from rlyard_core.envs.flags import CUT, LOST, TIMED_OUT
from rlyard_core.runtime import seeding
from rlyard_core.runtime.seeding import Stream
from rlyard_core.window import Window
from rlyard_schemas.metrics import INFO_PREFIX, Metric
from rlyard_schemas.spec.job import EvaluationSpec

_LEAST_RANDOM_STEPS = 10  # A briefer episode is played again, or its return is one throw of dice.

# From observations, where episodes start, the memory and a generator, to actions and the memory.
Act = Callable[[Array, Array, Array | None, np.random.Generator | None], tuple[Array, Array | None]]
_Acting = Callable[[Array, Array, Array | None], tuple[Array, Array | None]]


class Evaluator:
    """Plays a fixed set of episodes, each to its end.

    Taking the first episodes to finish would favour short ones. The episodes start alike at every
    evaluation of a job, so that a better score means a better policy and not a luckier start.
    """

    def __init__(self, envs: EnvBatch, settings: EvaluationSpec, seed: int, seed_bits: int) -> None:
        self.envs, self._settings, self._seed = envs, settings, seed
        self._seeds = seeding.env_seeds(
            seed, Stream.EVALUATION_ENVS, count=settings.episodes, bits=seed_bits
        )

    def evaluate(self, act: Act, on_step: Callable[[], None] = lambda: None) -> list[Episode]:
        samples = not self._settings.deterministic
        rng = seeding.generator(self._seed, Stream.EVALUATION_ACTIONS) if samples else None
        return self._play_all(
            self._seeds, lambda seen, starts, memory: act(seen, starts, memory, rng), on_step
        )

    def play_at_random(self, on_step: Callable[[], None], seconds: float) -> list[list[Episode]]:
        """Rounds of random actions in the same episodes, or in as many as fit in that time."""
        rng, began = seeding.generator(self._seed, Stream.RANDOM_ACTIONS), time.monotonic()

        def play(seeds: list[int]) -> list[Episode]:
            def act(observations: Array, *_: object) -> tuple[Array, None]:
                return self.envs.spaces.random_actions(observations, rng), None

            return self._play_all(seeds, act, on_step)

        # A batch's episodes follow from its first seed, and all take no longer than one.
        first = self._settings.side_by_side if self.envs.spaces.batch else 1
        episodes = play(self._seeds[:first])
        fitting = first * seconds / (time.monotonic() - began)
        episodes += play(self._seeds[first : int(min(fitting, len(self._seeds)))])
        longest = max(episode.get(Metric.EPISODE_LENGTH, math.inf) for episode in episodes)
        rounds = int(min(_LEAST_RANDOM_STEPS / longest, fitting / len(self._seeds)))
        return [episodes, *(play(self._seeds) for _ in range(rounds - 1))]

    def _play_all(
        self, seeds: list[int], act: _Acting, on_step: Callable[[], None]
    ) -> list[Episode]:
        episodes: list[Episode] = []
        copies = self._settings.side_by_side
        with seeding.own_globals(self._seed):
            for first in range(0, len(seeds), copies):
                episodes += self._play(seeds[first : first + copies], act, on_step)
        return episodes

    def _play(self, seeds: list[int], act: _Acting, on_step: Callable[[], None]) -> list[Episode]:
        """One episode for each seed, side by side, with flags that say how each ended."""
        envs, buffers, agents = self.envs, self.envs.buffers, self.envs.spaces.agents or 1
        envs.start(seeds)
        actions, memory = envs.spaces.actions.empty(len(buffers.rewards)), None
        rows = np.arange(len(seeds) * agents)  # Of the copies that are still playing.
        episodes: dict[int, Episode] = {}
        for _ in range(self._settings.max_episode_steps):
            observations, starts = buffers.observations[rows], buffers.starts[rows]
            actions[rows], memory = act(observations, starts, memory)
            ended = envs.step(actions)
            on_step()
            for copy, episode in ended.items():
                is_terminal = buffers.terminated[copy * agents : (copy + 1) * agents].all()
                episodes[copy] = episode if is_terminal else episode | {TIMED_OUT: 1.0}
                goes_on = rows // agents != copy
                rows, memory = rows[goes_on], None if memory is None else memory[goes_on]
            if not len(rows):
                break
        for copy, episode in envs.unfinished().items():
            episodes[copy] = episode | {TIMED_OUT: 1.0, CUT: 1.0}
        return [episodes[copy] for copy in range(len(seeds))]


def returns_of(episodes: list[Episode]) -> list[float]:
    """NaN for a lost episode, so that each of the others keeps its place."""
    return [float(episode.get(Metric.EPISODE_RETURN, math.nan)) for episode in episodes]


def completed(episodes: list[Episode]) -> list[Episode]:
    return [episode for episode in episodes if LOST not in episode]


def has_score(episodes: list[Episode]) -> bool:
    """Not if half were lost, since the survivors may be the easy ones."""
    return 2 * len(completed(episodes)) > len(episodes)


def summarize(episodes: list[Episode]) -> dict[str, float]:
    window = Window()
    for episode in episodes:
        window.add(episode)
    means = window.close()
    returns = np.array(returns_of(episodes))
    return {
        Metric.EVAL_RETURN_MEAN: float(returns.mean()),
        Metric.EVAL_RETURN_STD: float(returns.std()),
        Metric.EVAL_LENGTH_MEAN: means[Metric.EPISODE_LENGTH],
        **{f"eval/{name}": mean for name, mean in means.items() if name.startswith(INFO_PREFIX)},
    }
