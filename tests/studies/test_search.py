"""Searches, with jobs whose returns are a known function of their settings."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, product
from statistics import fmean
from types import SimpleNamespace

import pytest

import staging
from commands import output_of
from rlyard_api.background.reconciler import Reconciler
from rlyard_api.service.access import OWNER
from rlyard_api.service.studies import Studies, advance, advancing
from rlyard_api.service.studies.pruning import marks_of
from rlyard_api.service.studies.sampling import propose
from rlyard_schemas.errors import Fault
from rlyard_schemas.limits import DEFAULT_LIMITS
from rlyard_schemas.studies.validation import read_study
from rlyard_store import jobs, studies
from rows import claim, transact
from studying import DIVERGED, JOB, finish, on_both_databases, play, report

pytestmark = pytest.mark.slow

GAMMA, RATE = "algorithm.gamma", "algorithm.learning_rate"
ANY_RATE = {RATE: {"low": 1e-6, "high": 1, "log": True}}


def gamma_of(spec):
    return spec["algorithm"]["gamma"]


def near_a_thousandth(spec):
    return -abs(math.log10(spec["algorithm"]["learning_rate"]) + 3)


def searched(client, store, result_of, **settings):
    defaults = {"job": JOB, "seeds": 1, "confirmation_seeds": 1, "pruner": "none"}
    study = client.submit_study(defaults | settings)
    play(store, study.id, result_of)
    return study.refresh()


def in_order(study):
    return sorted(study.trials(), key=lambda trial: trial.number)


def test_a_grid_tries_each_point_once_and_reports_the_winner_on_fresh_seeds(client, store):
    def lucky_on_the_search_seeds(spec):
        merit = 100 * gamma_of(spec) + spec["network"]["hidden"][0]
        return merit + (50 + spec["seed"] if spec["seed"] < 2 else 0)

    search = {GAMMA: {"low": 0.1, "high": 0.35, "step": 0.1}, "network.hidden": [[4], [8, 8]]}
    settings = {"search": search, "sampler": "grid", "seeds": 2, "confirmation_seeds": 3}
    study = searched(client, store, lucky_on_the_search_seeds, **settings)

    trials = study.trials()
    points = sorted((trial.params[GAMMA], trial.params["network.hidden"]) for trial in trials)
    assert points == list(product([0.1, 0.2, 0.3], [[4], [8, 8]]))
    assert [trial.score for trial in trials] == [88.5, 84.5, 78.5, 74.5, 68.5, 64.5]
    assert (study.best.number, study.best.search_score) == (trials[0].number, 88.5)
    assert (study.summary.mean, [run.seed for run in study.runs]) == (38, [2, 3, 4])
    assert (study.curve().mean[-1], study.curve(trial=study.best.number).mean[-1]) == (38, 88.5)
    assert len(study.job_ids) == study.progress.jobs_total == 15
    ready = client.submit(study.best.job).spec
    assert (gamma_of(ready), ready["network"]["hidden"], "seed" in ready) == (0.3, [8, 8], False)


def late_proposals(sampler, search, score_of):
    """The last 30 of 50 trials. One whose score is None has failed."""
    text = json.dumps({"job": JOB, "search": search, "sampler": sampler})
    spec, trials = read_study(text, DEFAULT_LIMITS), []
    for _ in range(50):
        score = score_of(params := propose(spec, trials))
        state = "failed" if score is None else "succeeded"
        trials.append(SimpleNamespace(params=params, score=score, state=state))
    return [trial.params for trial in trials[20:]]


def test_tpe_learns_from_earlier_trials_where_random_does_not():
    def score_of(params):
        return -abs(math.log10(params[RATE]) + 3)

    tpe, random = (
        fmean(map(score_of, late_proposals(name, ANY_RATE, score_of))) for name in ("tpe", "random")
    )
    assert tpe > -1.1 > random  # Uniform draws average -1.5, give or take 0.16.


def test_tpe_keeps_away_from_settings_that_fail():
    def better_up_to_a_cliff(params):
        return params[RATE] if params[RATE] < 1e-3 else None

    late = late_proposals("tpe", ANY_RATE, better_up_to_a_cliff)
    # By chance 15 would fail, and nearly all do if the sampler is not told of failures.
    assert sum(params[RATE] >= 1e-3 for params in late) < 15


def test_the_samplers_seed_decides_the_trials(client, store):
    def draws(seed):
        settings = {"sampler": {"seed": seed, "startup_trials": 2}, "max_concurrent_jobs": 1}
        study = searched(client, store, near_a_thousandth, search=ANY_RATE, trials=4, **settings)
        return [trial.params for trial in in_order(study)]

    assert draws(1) == draws(1) != draws(2)


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_no_setting_is_tried_twice_and_a_small_space_ends_early(client, store, sampler):
    search = {"env.num_envs": {"low": 1, "high": 4, "log": True}, "env.kwargs.x": [1, True]}
    sampler = {"name": sampler, "startup_trials": 2}
    study = searched(
        client, store, lambda spec: spec["env"]["num_envs"], search=search, sampler=sampler
    )
    tried = [repr(trial.params) for trial in study.trials()]
    assert len(tried) == len(set(tried)) == study.progress.trials_total == 8


def test_no_more_jobs_than_allowed_are_active(client, store):
    active = []

    def note(spec):
        active.append(len(list(client.jobs(state=["queued", "running"]))))
        return 1

    searched(client, store, note, search=ANY_RATE, trials=3, seeds=2, max_concurrent_jobs=3)
    assert max(active) == 3


@pytest.mark.parametrize(("pruner", "state"), [("median", "pruned"), ("none", "running")])
def test_a_poor_trial_is_pruned_after_its_warm_up(client, store, pruner, state):
    pruner = {"name": pruner, "startup_trials": 2}
    study = client.submit_study(
        job=JOB, search=ANY_RATE, seeds=2, trials=4, pruner=pruner, max_concurrent_jobs=1
    )
    for _ in range(4):
        finish(store, claim(store).id, 100)
        advance(store, study.id)
    job = client.job(claim(store).id)
    report(store, job.id, {100: 1, 200: 2})
    advance(store, study.id)
    assert job.refresh().state == "running"

    report(store, job.id, {300: 3})
    advance(store, study.id)
    assert in_order(study)[2].state == state
    if state == "pruned":
        assert "3 where the median finished trial had 30" in job.events()[-1].reason
        assert [run.state for run in in_order(study)[2].runs] == ["cancelled"] * 2
        play(store, study.id, lambda spec: 200)
        assert (study.refresh().best.number, len(study.job_ids)) == (3, 4 + 1 + 2 + 5)


def test_a_job_with_no_length_is_judged_at_tenths_of_20_evaluations(store):
    job = staging.start(store, evaluation={"every_steps": 50})
    report(store, job.id, {100: 1, 250: 4})
    assert transact(store, marks_of, staging.current(store, job)) == [1, 3]
    report(store, job.id, {5000: 4})
    assert (
        len(transact(store, marks_of, staging.current(store, job))) == 9
    )  # The tenth is its score.


def test_a_trial_that_loses_a_seed_cannot_win(client, store):
    def risky(spec):
        return DIVERGED if (gamma_of(spec), spec["seed"]) == (0.9, 1) else gamma_of(spec)

    study = searched(client, store, risky, search={GAMMA: [0.5, 0.9]}, seeds=3)
    failed = study.trials()[1]
    assert study.best.params == {GAMMA: 0.5}
    assert (failed.state, failed.reason) == ("failed", "Seed 1 failed: The loss is NaN.")
    assert [run.state for run in failed.runs] == ["succeeded", "failed", "cancelled"]
    assert study.progress.trials["failed"] == 1


@pytest.mark.parametrize(
    ("result", "state", "best"), [(500, "succeeded", 500), (DIVERGED, "failed", 175)]
)
def test_cancelling_keeps_the_verdict_of_a_trial_that_has_just_ended(
    client, store, result, state, best
):
    search = {
        "search": {GAMMA: [0.5, 0.7, 0.9]},
        "seeds": 1,
        "max_concurrent_jobs": 3,
        "pruner": "none",
    }
    study = client.submit_study(search, job=JOB)
    finish(store, claim(store).id, 175)
    advance(store, study.id)
    finish(store, claim(store).id, result)
    assert study.cancel().best.search_score == best
    assert [trial.state for trial in in_order(study)] == ["succeeded", state, "cancelled"]


def test_the_command_shows_a_cancelled_search_as_it_was(api, client, store):
    study = client.submit_study(job=JOB, search={GAMMA: [0.99999, 0.5]}, seeds=1)
    finish(store, claim(store).id, 1)
    shown = output_of("studies", "show", study.cancel().id, url=api.url)
    assert "0.99999" in shown
    assert f"1/{study.progress.jobs_total} scored" in shown


def test_of_equal_trials_the_one_that_learned_sooner_wins(client, store):
    def solved_at(spec):
        return {100: 0, 1000 - int(500 * gamma_of(spec)): 500, 1000: 500}

    study = searched(client, store, solved_at, search={GAMMA: [0.2, 0.8, 0.4]})
    assert [trial.params[GAMMA] for trial in study.trials()] == [0.8, 0.4, 0.2]


@on_both_databases
def test_an_evaluation_that_is_not_finite_stops_no_study_and_wins_no_tie(client, store):
    def overflowing_once(spec):
        return {100: 0, 500: math.inf if gamma_of(spec) == 0.5 else 9, 600: math.nan, 1000: 9}

    study = searched(client, store, overflowing_once, search={GAMMA: [0.5, 0.9]})
    assert (study.state, study.best.params) == ("succeeded", {GAMMA: 0.9})


def test_a_search_without_a_result_fails_with_the_cause(client, store):
    search = {GAMMA: [0.5, 0.9]}
    study = searched(client, store, lambda spec: DIVERGED, search=search)
    assert study.error.message == "No trial succeeded. Seed 0 failed: The loss is NaN."
    study = searched(client, store, lambda spec: DIVERGED if spec["seed"] else 1, search=search)
    assert (study.state, study.summary.mean) == ("failed", None)
    assert "fresh seeds" in study.error.message


def test_a_fault_that_no_trial_could_escape_ends_the_search_at_once(client, store):
    unknown = Fault(code="unknown_env", message="There is no such environment.")
    study = searched(client, store, lambda spec: unknown, search=ANY_RATE)
    assert (study.state, len(study.job_ids)) == ("failed", 4)
    assert "no such environment" in study.error.message

    answers = count()
    search = {"env": ["A-v0", "B-v0"]}
    assert searched(client, store, lambda spec: next(answers) or unknown, search=search).best


def test_each_job_meets_the_limits_in_force_when_it_is_made(client, store):
    study = client.submit_study(job=JOB, seeds=2, max_concurrent_jobs=1)
    store.settings.max_envs = 1
    play(store, study.id, lambda spec: 1)
    assert [run.state for run in study.refresh().runs] == ["succeeded", "failed"]
    assert "RLYARD_MAX_ENVS" in study.runs[1].error.message


def start(store, text):
    return Studies(store, OWNER).submit(f"{{job: {JOB}, {text}}}").id


@on_both_databases
def test_replicas_that_advance_at_once_make_nothing_twice(store, monkeypatch):
    text = f"search: {ANY_RATE}, seeds: 2, trials: 6, pruner: none"
    study_id, lost_races = start(store, text), []
    together, go_on, revise = threading.Barrier(3), advancing._go_on, studies.revise

    def in_step(*arguments):
        move = go_on(*arguments)
        if not hasattr(local, "waited"):
            local.waited = together.wait()
        return move

    def noting(*arguments):
        lost_races.append(not (won := revise(*arguments)))
        return won

    monkeypatch.setattr(studies, "revise", noting)
    while transact(store, studies.is_running, study_id):
        while job := claim(store):
            finish(store, job.id, near_a_thousandth(job.spec))
        with monkeypatch.context() as patch:
            patch.setattr(advancing, "_go_on", lambda *_: None)
            advance(store, study_id)
            patch.setattr(advancing, "_go_on", in_step)
            local = threading.local()
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(lambda _: advance(store, study_id), range(3)))

    made = transact(store, jobs.newest_first, limit=100)
    assert len(made) == len({job.spec["name"] for job in made}) == 6 * 2 + 5
    assert Studies(store, OWNER).get(study_id).state == "succeeded"
    assert sum(lost_races) >= 2


def test_a_new_study_comes_with_its_jobs_though_another_process_makes_the_first_move(
    store, monkeypatch
):
    go_on = advancing._go_on

    def overtaken(store, snapshot, room):
        monkeypatch.setattr(advancing, "_go_on", go_on)
        transact(store, studies.revise, snapshot.study)
        return go_on(store, snapshot, room)

    monkeypatch.setattr(advancing, "_go_on", overtaken)
    assert len(Studies(store, OWNER).submit(json.dumps({"job": JOB, "seeds": 2})).job_ids) == 2


def test_a_move_that_is_cut_off_leaves_no_trace_and_stops_no_other_study(store, monkeypatch):
    first, second = (start(store, "seeds: 2, max_concurrent_jobs: 1") for _ in range(2))
    while job := claim(store):
        finish(store, job.id, 1)
    update_run, cuts = studies.update_run, []

    def cut_off_once(connection, run, **changes):
        if "job_id" in changes and not cuts:  # Its job has just been made.
            cuts.append(run)
            raise RuntimeError("cut off")
        update_run(connection, run, **changes)

    monkeypatch.setattr(studies, "update_run", cut_off_once)
    for expected in ([1, 2], [2, 2]):
        Reconciler(store).advance_studies()
        made = [transact(store, jobs.newest_first, limit=9, study_id=s) for s in (first, second)]
        assert list(map(len, made)) == expected
