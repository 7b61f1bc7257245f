"""A run's evaluations so far: the best, the last, and whether it still gains."""

import math
from dataclasses import dataclass, field

import numpy as np

_LEAST_GAIN = 0.01

# One for each of a job's evaluation episodes, which start alike every time. A lost one is NaN.
Returns = list[float]


@dataclass
class Scores:
    random: Returns = field(default_factory=list)  # Of random actions.
    best: Returns = field(default_factory=list)
    last: Returns = field(default_factory=list)
    mark: Returns = field(default_factory=list)  # Of the latest real gain.
    without_gain: int = 0  # Evaluations since then.

    @property
    def is_flat(self) -> bool:
        """There is no score yet, or each episode of the best and the last equals random's."""
        seen = {each for each in (*self.random, *self.best, *self.last) if not math.isnan(each)}
        return not self.best or bool(self.random and len(seen) == 1)

    def set_random(self, rounds: list[Returns]) -> None:
        """From one or more rounds of the same episodes."""
        means = np.mean(rounds, axis=0).tolist() if rounds and all(rounds) else []
        self.random = [] if mean_of(means) is None else means

    def add(self, returns: Returns, has_updated: bool = True) -> None:
        """With no returns, it counts as an evaluation without gain."""
        self.last = returns
        if not returns:
            self.without_gain += has_updated
            return
        if not self.best or np.nanmean(returns) > np.nanmean(self.best):
            self.best = returns
        if not (self.mark and has_updated) or self._is_real_gain(returns):
            self.mark, self.without_gain = returns, 0
        else:
            self.without_gain += 1

    def _is_real_gain(self, returns: Returns) -> bool:
        """It exceeds its standard error, and 1% of the score or of the lead over random actions.

        Small gains add up, since the mark stays until they are real.
        """
        mark = np.nanmean(self.mark)
        size = min(abs(mark), abs(mark - np.nanmean(self.random)) if self.random else math.inf)
        return beats(returns, self.mark, 1) and bool(
            np.nanmean(returns) - mark > _LEAST_GAIN * size
        )


def mean_of(returns: Returns) -> float | None:
    return float(np.nanmean(returns)) if np.isfinite(returns).any() else None


def beats(ours: Returns, theirs: Returns, errors: float) -> bool:
    """Whether the mean gain, episode by episode, exceeds that many of its standard errors."""
    count = min(len(ours), len(theirs))
    gains = np.subtract(ours[:count], theirs[:count])
    gains = gains[~np.isnan(gains)]
    error = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0.0
    return bool(len(gains) and gains.mean() > errors * error)
