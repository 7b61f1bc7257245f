"""What a job's evaluations have scored, in returns and in `evaluation.objective`."""

import math
from dataclasses import asdict

from rlyard_core.arrays import State
from rlyard_core.checks.scores import Scores, mean_of
from rlyard_core.envs.batch import Episode
from rlyard_core.evaluation import completed, has_score, returns_of
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import measure_objective, rank_of, sign_of


class Scoreboard:
    """A merit is an episode's objective, negated for `goal: min`, or else its return."""

    def __init__(self, spec: JobSpec) -> None:
        self._objective = objective = spec.evaluation.objective
        self.sign = sign_of(objective)
        self._name = measure_objective(spec.env, objective).name if objective else None
        self.returns = Scores()
        self.merits = Scores() if objective else self.returns
        self.best_return: float | None = None  # Of the best evaluation, whatever picks it.

    @property
    def last_return(self) -> float | None:
        return mean_of(self.returns.last)

    @property
    def best_objective(self) -> float | None:
        return self.score(self.merits.best) if self._objective else None

    @property
    def last_objective(self) -> float | None:
        return self.score(self.merits.last) if self._objective else None

    def merits_of(self, episodes: list[Episode]) -> list[float]:
        """NaN for a lost episode, and empty unless each of the others has a finite one.

        Those that report a figure are no fair sample: they may be just the ones that succeeded.
        """
        name = self._name or Metric.EPISODE_RETURN
        found = [episode.get(name, math.nan) for episode in completed(episodes)]
        if not (found and all(map(math.isfinite, found))):
            return []
        return [self.sign * float(episode.get(name, math.nan)) for episode in episodes]

    def score(self, merits: list[float]) -> float | None:
        """Their mean, in the user's own sign."""
        mean = mean_of(merits)
        return None if mean is None else self.sign * mean + 0.0  # Never a negative zero.

    def add_random(self, rounds: list[list[Episode]]) -> None:
        """Each round plays the same episodes."""
        self.returns.set_random([returns_of(each) for each in rounds])
        if self._objective:
            self.merits.set_random([self.merits_of(each) for each in rounds])

    def add(self, episodes: list[Episode], has_updated: bool) -> bool:
        """Count an evaluation, and say whether no earlier one was better."""
        if not has_score(episodes):
            return False
        best = rank_of(self._objective, self.best_return, self.best_objective)
        self.returns.add(returns_of(episodes), has_updated)
        if self._objective:
            self.merits.add(self.merits_of(episodes), has_updated)
            if self.merits.is_flat:  # Before a first success, only the return can show a gain.
                self.merits.without_gain = min(self.merits.without_gain, self.returns.without_gain)
        rank = rank_of(self._objective, self.last_return, self.last_objective)
        if is_best := bool(rank) and rank >= best:
            self.best_return = self.last_return
        return is_best

    def state(self) -> State:
        own = {"merits": asdict(self.merits), "best_return": self.best_return}
        return {"scores": asdict(self.returns), "objective": own if self._objective else None}

    def restore(self, saved: State) -> None:
        self.returns = self.merits = Scores(**saved["scores"])
        self.best_return = mean_of(self.returns.best)
        if own := saved.get("objective"):
            self.merits, self.best_return = Scores(**own["merits"]), own["best_return"]
