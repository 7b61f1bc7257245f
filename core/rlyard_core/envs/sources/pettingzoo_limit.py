"""A time limit for a PettingZoo environment, which has no wrapper for one. Needs that extra."""

from typing import Any

from pettingzoo.utils import BaseParallelWrapper


class ParallelTimeLimit(BaseParallelWrapper):  # type: ignore[misc]
    def __init__(self, env: Any, limit: int) -> None:
        super().__init__(env)
        self._limit, self._length = limit, 0

    @property
    def agents(self) -> Any:
        return self.env.agents if self._length < self._limit else []

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self._length = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        self._length += 1
        if self._length >= self._limit:
            truncations = {**truncations, **dict.fromkeys(self.env.agents, True)}
        return observations, rewards, terminations, truncations, infos
