"""Studies whose jobs are scored by a figure of which less is better."""

import json
import math
from statistics import fmean
from types import SimpleNamespace

import pytest

import rlyard
from rlyard_api.service.studies import advance
from rlyard_api.service.studies.sampling import propose
from rlyard_schemas.errors import SpecError
from rlyard_schemas.limits import DEFAULT_LIMITS
from rlyard_schemas.studies.validation import read_study
from rows import claim
from studying import JOB, finish, play, report

pytestmark = pytest.mark.slow

CHEAPEST = JOB | {"evaluation": {"objective": {"key": "cost", "goal": "min"}}}
RATE = "algorithm.learning_rate"
ANY_RATE = {RATE: {"low": 1e-6, "high": 1, "log": True}}


def played(client, store, result_of, **settings):
    study = client.submit_study({"job": CHEAPEST, "seeds": 2} | settings)
    play(store, study.id, result_of)
    return study.refresh()


def test_the_lowest_wins_and_every_figure_keeps_its_sign(client, store):
    settings = {"search": {RATE: [0.3, 0.1, 0.2]}, "pruner": "none", "confirmation_seeds": 2}
    study = played(client, store, lambda spec: 10 * spec["algorithm"]["learning_rate"], **settings)
    assert [trial.score for trial in study.trials()] == [1, 2, 3]
    assert (study.best.params, study.best.search_score, study.summary.mean) == ({RATE: 0.1}, 1, 1)
    assert (study.curve().metric, study.curve().mean[-1]) == ("eval/objective", 1)
    assert study.curve("eval/return_mean").steps == []


def test_a_comparison_follows_the_goal_and_refuses_another_objective(client, store):
    cheap, dear = (played(client, store, lambda spec, cost=cost: cost) for cost in (1, 2))
    assert cheap.compare(dear).probability_of_improvement == 1
    with pytest.raises(rlyard.InvalidRequestError, match="scored by the return"):
        cheap.compare(played(client, store, lambda spec: 3, job=JOB))


@pytest.mark.parametrize(("costs", "state"), [((50, 40, 35), "pruned"), ((50, 25, 35), "running")])
def test_a_trial_is_pruned_if_even_its_lowest_is_too_high(client, store, costs, state):
    settings = {"seeds": 1, "pruner": {"startup_trials": 1}, "max_concurrent_jobs": 1}
    study = client.submit_study(job=CHEAPEST, search=ANY_RATE, trials=2, **settings)
    finish(store, claim(store).id, 100)
    advance(store, study.id)
    report(store, claim(store).id, dict(zip((100, 200, 300), costs, strict=True)))
    advance(store, study.id)
    assert study.trials()[1].state == state


def test_tpe_moves_towards_lower_scores():
    spec, trials = read_study(json.dumps({"job": CHEAPEST, "search": ANY_RATE}), DEFAULT_LIMITS), []
    for _ in range(30):
        score = math.log10((params := propose(spec, trials))[RATE])
        trials.append(SimpleNamespace(params=params, score=score, state="succeeded"))
    assert fmean(trial.score for trial in trials[15:]) < -4  # Uniform draws average -3.


@pytest.mark.parametrize(
    "search",
    [
        {"evaluation.objective.goal": ["min", "max"]},
        {"evaluation": [{"episodes": 1}]},
        {"env.info_metrics": [[{"key": "cost", "reduce": "sum"}], []]},
    ],
)
def test_a_search_cannot_change_what_scores_it(search):
    with pytest.raises(SpecError, match="scored alike"):
        read_study(json.dumps({"job": CHEAPEST, "search": search}), DEFAULT_LIMITS)
