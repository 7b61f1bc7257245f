"""Choosing a trial's values, with an Optuna study that is rebuilt from our rows each time.

Optuna sees a choice, or a step along a range, as its index. Each trial's draws are seeded by its
number, so the same history gives the same trial in any process.
"""

import math
from collections.abc import Sequence

import numpy as np
import optuna
from optuna import distributions, samplers

from rlyard_schemas.spec.equality import canonical
from rlyard_schemas.studies.records import TrialState
from rlyard_schemas.studies.spec import Dimension, Params, StudySpec
from rlyard_store.database import Row

_MOST_DRAWS = 20_000

# To Optuna, a trial without a score is pruned: TPE then avoids it, and would ignore a failed one.
_STATES = {
    TrialState.RUNNING: optuna.trial.TrialState.RUNNING,
    TrialState.SUCCEEDED: optuna.trial.TrialState.COMPLETE,
}

optuna.logging.set_verbosity(optuna.logging.WARNING)


def propose(spec: StudySpec, earlier: Sequence[Row]) -> Params:
    """Values that no earlier trial has had, since the same seeds would only repeat its result."""
    axes = {path: _Axis(each, spec.sampler.name == "grid") for path, each in spec.search.items()}
    space = {path: axis.distribution for path, axis in axes.items()}
    seed = int(np.random.SeedSequence([spec.sampler.seed, len(earlier)]).generate_state(1)[0])
    study = optuna.create_study(
        direction="maximize" if spec.sign > 0 else "minimize", sampler=_sampler(spec, earlier, seed)
    )
    study.add_trials(
        optuna.trial.create_trial(
            state=_STATES.get(trial.state, optuna.trial.TrialState.PRUNED),
            value=trial.score,
            params={path: axes[path].encode(value) for path, value in trial.params.items()},
            distributions=space,
        )
        for trial in earlier
    )
    tried = {canonical(trial.params) for trial in earlier}
    at_random = optuna.create_study(sampler=samplers.RandomSampler(seed))
    for draw in range(_MOST_DRAWS):
        drawn = (at_random if draw else study).ask(space).params
        params = {path: axis.decode(drawn[path]) for path, axis in axes.items()}
        if canonical(params) not in tried:
            break
    return params


def _sampler(spec: StudySpec, earlier: Sequence[Row], seed: int) -> samplers.BaseSampler:
    if spec.sampler.name == "grid":  # It shuffles once, and gives trial n the nth point.
        grid = {path: range(int(each.size)) for path, each in spec.search.items()}
        return samplers.GridSampler(grid, seed=spec.sampler.seed)
    # With no score to go by, TPE would take some failed trial for the best, and stay near it.
    if spec.sampler.name == "random" or all(trial.score is None for trial in earlier):
        return samplers.RandomSampler(seed)
    return samplers.TPESampler(seed=seed, n_startup_trials=spec.sampler.startup_trials)


class _Axis:
    """One searched setting, as Optuna sees it."""

    def __init__(self, dimension: Dimension, in_grid: bool) -> None:
        self._dimension = dimension
        self._is_indexed = dimension.size < math.inf and (in_grid or not dimension.log)
        self._choices = [canonical(choice) for choice in dimension.choices or ()]

    @property
    def distribution(self) -> distributions.BaseDistribution:
        dimension = self._dimension
        if self._choices:
            return distributions.CategoricalDistribution(range(len(self._choices)))
        if self._is_indexed:
            return distributions.IntDistribution(0, int(dimension.size) - 1)
        kind = (
            distributions.IntDistribution if dimension.integer else distributions.FloatDistribution
        )
        low, high = dimension.extremes
        return kind(low, high, log=dimension.log)

    def encode(self, value: float) -> float:
        if self._choices:
            return self._choices.index(canonical(value))
        if self._is_indexed:
            return round(float((value - self._dimension.nth(0)) / (self._dimension.step or 1)))
        return value

    def decode(self, drawn: float) -> object:
        return self._dimension.nth(int(drawn)) if self._is_indexed else drawn
