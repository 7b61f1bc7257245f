"""Held-out evaluations, the objective, and the evaluation of inherited weights."""

import os

import pytest

from markets import Market, market
from rlyard_core import Trainer, TrainingError
from rlyard_core.checks.report import check_env
from rlyard_core.training.scoreboard import Scoreboard
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.validation import check_spec
from simulators import batched, events, most_alive, still_open
from training import Run, broken_and_unbroken, quick, slow

A2C = {"name": "a2c", "rollout_steps": 5, "learning_rate": 0.01}
SAC = {"name": "sac", "batch_size": 16, "learning_starts": 20}
WEAR = {"key": "wear", "reduce": "sum"}
LEAST_WEAR = WEAR | {"goal": "min"}
SAMPLED = {"deterministic": False, "episodes": 8}


def job(env=(), evaluation=(), algorithm=A2C, **settings):
    env = market() | {"num_envs": 2} | dict(env)
    evaluation = {"every_steps": 100, "episodes": 2} | dict(evaluation)
    return quick(algorithm, env, evaluation=evaluation, **{"total_steps": 600} | settings)


@pytest.mark.parametrize(
    "env", [{}, {"max_copies": 2}, slow({"isolate": True}), slow({"max_copies": 2, "processes": 2})]
)
def test_every_evaluation_plays_the_held_out_environment(env, tmp_path):
    env = market(journal=str(journal := tmp_path / "journal")) | env
    run = Run(job(env, {"kwargs": {"price": 100}, "objective": "price"}))

    assert set(run.curves["eval/objective"].values()) == {100}
    assert set(run.curves["info/price"].values()) == {1}
    assert 50 < run.trainer.summary.random_return < 450
    assert most_alive(journal) <= env.get("max_copies", 4)
    assert not still_open(journal)
    assert run.policy.evaluate() == [run.last("eval/return_mean")] * 2 == [500] * 2
    assert run.policy.make_env().price == 1


@pytest.mark.slow
def test_a_video_shows_the_held_out_environment_at_the_curriculums_last_value(tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    env = {"curriculum": {"attribute": "level", "schedule": {"start": 1, "end": 7}}}
    evaluation = {"kwargs": {"journal": str(journal := tmp_path / "journal")}, "video": True}
    assert Run(job(env, evaluation, total_steps=10)).videos
    elsewhere = [each for each in events(journal) if not each[0].startswith(f"{os.getpid()}-")]
    assert [each[2] for each in elsewhere if each[1] == "level"] == ["7.0"]


def test_a_batch_is_held_out_too():
    spec = job(evaluation={"kwargs": {"price": 100}, "objective": "price"}) | {"env": {}}
    run = Run(spec, env_factory=lambda **kwargs: batched("SameStep", Market, **kwargs))
    assert (run.last("info/price"), run.last("eval/objective")) == (1, 100)


def test_held_out_copies_that_take_trainings_place_resume_exactly(tmp_path):
    spec = job({"max_copies": 2}, {"kwargs": {"price": 2}, "objective": LEAST_WEAR} | SAMPLED)
    assert broken_and_unbroken(tmp_path, spec, (20, 100, 140, 330)) == (True, None)


@pytest.mark.parametrize(
    ("kwargs", "words"), [({"yaer": 1}, "yaer"), ({"width": 3}, "observes Box(0.0, 1000.0, (3,)")]
)
def test_a_held_out_environment_that_cannot_work_fails_at_the_start(kwargs, words):
    spec = job(evaluation={"kwargs": kwargs})
    with pytest.raises(TrainingError, match=r"^With evaluation\.kwargs") as caught:
        Trainer(spec)
    assert words in str(caught.value)
    assert words in check_env(check_spec(spec), UserCode()).error.message


def test_the_objective_picks_the_best_checkpoint_and_the_return_stays_the_return():
    evaluation = {"objective": LEAST_WEAR, "every_steps": 20} | SAMPLED
    run = Run(job(evaluation=evaluation, algorithm=A2C | {"learning_rate": 0.001}))
    wear, returns = run.curves["eval/objective"], run.curves["eval/return_mean"]
    summary = run.trainer.summary

    assert wear == run.curves["eval/info/wear"] == returns
    assert summary.best_objective == summary.best_eval_return == min(wear.values()) < 4
    assert summary.last_objective == summary.last_eval_return > 4
    records = [step for step in wear if wear[step] <= min(v for s, v in wear.items() if s <= step)]
    assert run.checkpoints == [(step, returns[step]) for step in [*records, 600]]
    [warning] = summary.warnings
    assert f"scores {summary.last_objective:.4g} in wear" in warning.message
    assert "pay for a lower wear" in warning.message


@pytest.mark.parametrize(
    ("goal", "stop", "reason"),
    [
        ("max", {"objective": 0.5}, "objective"),
        ("min", {"objective": 0.5}, "total_steps"),
        ("min", {"objective": 1}, "objective"),
        ("max", {"patience": 2}, "patience"),
    ],
)
def test_stop_rules_follow_the_objective_and_its_goal(goal, stop, reason):
    run = Run(job(evaluation={"objective": {"key": "price", "goal": goal}}, stop=stop))
    assert run.trainer.summary.stop_reason == reason
    assert run.trainer.step == {"objective": 100, "patience": 300, "total_steps": 600}[reason]


def test_gains_are_the_objectives_and_the_return_breaks_its_ties():
    scores = Scoreboard(check_spec(job(evaluation={"objective": LEAST_WEAR})))

    def add(wear, earned):
        episode = {"train/episode_return": earned} | ({"info/wear": wear} if wear else {})
        return scores.add([episode] * 2, has_updated=True), scores.merits.without_gain

    assert [add(9, 1), add(5, 0), add(6, 7), add(5, -1)] == [(1, 0), (1, 0), (0, 1), (0, 2)]
    assert [add(5, 2), add(None, 9), add(float("nan"), 9)] == [(1, 3), (0, 4), (0, 5)]
    assert (scores.best_objective, scores.best_return, scores.last_objective) == (5, 2, None)


def test_a_figure_that_comes_only_on_success_is_no_perfect_score():
    class Boasting(Market):
        def step(self, action):
            *result, info = super().step(action)
            return *result, {"won": True} if info["wear"] and any(result[2:]) else {}

    def run(reduce):
        evaluation = {"objective": {"key": "won", "reduce": reduce}} | SAMPLED
        spec = job((), evaluation, A2C | {"learning_rate": 1e-9}, stop={"objective": 0.99})
        return Run(spec | {"total_steps": 200}, env_factory=Boasting)

    partial, whole = (run(reduce).trainer.summary for reduce in ("last", "sum"))
    assert (partial.stop_reason, partial.best_objective) == ("total_steps", None)
    assert [each.code for each in partial.warnings] == ["objective_incomplete"]
    assert partial.best_eval_return == whole.best_eval_return
    assert 0 < whole.best_objective < 0.99


@pytest.mark.parametrize("objective", [{"info/wear": 0}, {}], ids=["flat", "missing"])
def test_the_return_shows_gains_and_the_best_until_the_objective_varies(objective):
    scores = Scoreboard(check_spec(job(evaluation={"objective": WEAR})))
    scores.add_random([[{"train/episode_return": 0} | objective] * 2])

    def add(earned, figure=objective):
        episode = {"train/episode_return": earned} | figure
        return scores.add([episode] * 2, has_updated=True), scores.merits.without_gain

    assert [add(1), add(2), add(1), add(3)] == [(1, 0), (1, 0), (0, 1), (1, 0)]
    assert [add(0, {"info/wear": 2}), add(9, {"info/wear": 1})] == [(1, 0), (0, 1)]


@pytest.mark.parametrize("evaluation", [{}, {"max_episode_steps": 2}], ids=["whole", "cut"])
def test_a_key_that_never_comes_fails_early_and_gives_no_zeros(evaluation):
    spec = job(evaluation={"objective": {"key": "waer", "reduce": "sum"}} | evaluation)
    with pytest.raises(TrainingError, match=r"mean wear\? .* level, price, wear\.") as caught:
        Run(spec)
    assert str(caught.value).endswith(f"at step {100 if evaluation else 0}.")


def test_a_resume_cannot_change_the_objective(tmp_path):
    Run(job(evaluation={"objective": WEAR}, total_steps=10), folder=tmp_path)
    with pytest.raises(SpecError, match=r"evaluation\.objective.*cannot change"):
        Trainer(job(evaluation={"objective": LEAST_WEAR}), tmp_path)


def pendulum(algorithm, env=(), **settings):
    env = {"id": "Pendulum-v1", "normalize_observations": True, "num_envs": 2} | dict(env)
    evaluation = {"every_steps": 100, "episodes": 2, "max_episode_steps": 20}
    return quick(algorithm, env, evaluation=evaluation, **{"total_steps": 200} | settings)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (A2C, {}),
        (A2C, {"env": {"max_copies": 2}}),
        (SAC, {}),
        slow({"name": "a3c", "actors": 2}, {}),
        slow(A2C, {"resources": {"learners": 2}}),
    ],
)
def test_inherited_weights_are_evaluated_and_saved_at_step_0(algorithm, settings, tmp_path):
    origin = Run(pendulum(SAC if algorithm is SAC else A2C), folder=tmp_path / "origin")
    inherited = origin.trainer.summary.last_eval_return
    spec = pendulum(algorithm, **settings)
    run = Run(spec, start_from=tmp_path / "origin", folder=tmp_path / "new")

    assert 0 not in origin.curves["eval/return_mean"]
    assert run.checkpoints[0] == (0, run.curves["eval/return_mean"][0]) == (0, inherited)
    assert run.trainer.summary.best_eval_return >= inherited


class Killed(Run):
    def on_checkpoint(self, eval_return):
        super().on_checkpoint(eval_return)
        raise KeyboardInterrupt


@pytest.mark.parametrize("algorithm", [A2C, SAC], ids=["a2c", "sac"])
def test_a_run_that_is_killed_at_step_0_resumes_exactly(algorithm, tmp_path):
    spec, origin = pendulum(algorithm), tmp_path / "origin"
    Run(spec, folder=origin)
    with pytest.raises(KeyboardInterrupt):
        Killed(spec, start_from=origin, folder=tmp_path / "new")
    resumed, unbroken = Run(spec, resume=tmp_path / "new"), Run(spec, start_from=origin)

    assert unbroken.curves["eval/return_mean"].pop(0)
    assert resumed.curves["eval/return_mean"] == unbroken.curves["eval/return_mean"]
    assert resumed.trainer.summary.best_eval_return == unbroken.trainer.summary.best_eval_return
    assert resumed.trainer.inexact_reason is None


def test_inherited_weights_may_meet_a_stop_rule_and_are_what_patience_measures_from(tmp_path):
    Run(job(), folder=tmp_path)
    done = Run(job(stop={"eval_return": 5}), start_from=tmp_path)
    assert (done.checkpoints, done.trainer.summary.warnings) == ([(0, 5)], [])
    assert Run(job(stop={"patience": 2}), start_from=tmp_path).trainer.step == 200
