"""Random actions' score, stopping when there is no gain, and saying why a run did not learn."""

import time

import pytest

from rlyard_core import Trainer
from rlyard_core.checks.diagnosis import History, diagnose
from rlyard_core.checks.scores import Scores
from rlyard_schemas.spec.resolution import resolve
from rlyard_schemas.spec.traits import EnvTraits
from rlyard_schemas.spec.validation import check_spec
from toy_envs import Constant, Sign
from training import Run, quick

SIGN = {"id": "Sign", "kwargs": {"centre": 0, "spread": 1}}


def verdicts(run):
    return {each.code: each.message for each in run.trainer.summary.warnings}


def test_random_actions_are_scored_and_a_job_that_beats_them_has_no_warning(tmp_path):
    spec = quick("a2c", SIGN, total_steps=3000, evaluation={"episodes": 30})
    Run(spec, folder=tmp_path, stop_at=64)
    summary = Run(spec, resume=tmp_path).trainer.summary
    assert summary.random_return == pytest.approx(0.5, abs=0.1)
    assert (summary.last_eval_return, summary.warnings) == (1, [])


def test_random_actions_obey_masks():
    """An illegal pick-up or drop-off costs 10, and any other step 1."""
    spec = quick("a2c", "Taxi-v4", total_steps=1, evaluation={"max_episode_steps": 12})
    assert Run(spec).trainer.summary.random_return == -12


def test_random_actions_are_given_up_if_they_would_eat_the_budget():
    class Slow(Constant):
        def step(self, action):
            time.sleep(0.005)
            return super().step(action)

    spec = quick("a2c", {"num_envs": 1}, stop={"seconds": 0.05}, total_steps=8)
    summary = Run(spec, env_factory=Slow).trainer.summary
    assert (summary.random_return, summary.last_eval_return) == (None, 10)


@pytest.mark.parametrize(
    ("algorithm", "env", "words"),
    [
        ({"name": "a2c", "learning_rate": 0}, SIGN, "learning_rate is 0"),
        ({"name": "sac", "learning_starts": 500}, SIGN, "before its first update"),
        ("ppo", {"id": "Constant", "max_episode_steps": 5}, "Every episode had the same return"),
        ("a2c", "Pendulum-v1", "not clearly better. 128 steps are few for a2c"),
    ],
)
def test_a_job_that_ends_no_better_than_random_says_why(caplog, algorithm, env, words):
    run = Run(quick(algorithm, env, total_steps=128, evaluation={"episodes": 10}))
    message = verdicts(run)["did_not_learn"]
    assert words in message
    assert message in caplog.text


def test_a_paused_job_is_not_judged():
    run = Run(quick({"name": "a2c", "learning_rate": 0}, SIGN, total_steps=640), stop_at=64)
    assert verdicts(run) == {}


def test_a_job_that_falls_from_its_best_says_so():
    class Turning(Sign):
        """In training it comes to pay for the wrong action."""

        steps = 0

        def step(self, action):
            self.steps += 1
            shown, reward, *rest = super().step(action)
            return shown, (1 - reward if self.steps > 300 else reward), *rest

    spec = quick({"name": "a2c", "learning_rate": 0.003}, {"kwargs": SIGN["kwargs"]})
    spec |= {"total_steps": 8000, "evaluation": {"every_steps": 2000, "episodes": 16}}
    run = Run(spec, env_factory=Turning)
    assert list(verdicts(run)) == ["fell_from_best"]
    assert "scores 0, far below the best, 1" in verdicts(run)["fell_from_best"]


NOISE = [1.0, -2.0, 0.0, 3.0, -1.0, -1.0]


@pytest.mark.parametrize(
    ("settings", "windows", "words"),
    [
        ({}, [{"policy/kl": 0.4}], "policy/kl is 0.4"),
        ({}, [{"schedule/learning_rate": 0.5}], "0.5 is very high"),
        ({}, [{"schedule/learning_rate": 1e-7}], "1e-07 is very low"),
        ({"algorithm": "sac"}, [{"value/q_mean": 1e6}], "diverged"),
        ({}, [{"policy/entropy": x} for x in [0.7, *[0.0] * 20]], "stopped exploring"),
        ({}, [{"train/episode_return": 50}], "deterministic: false"),
        ({"env": {"id": "X", "normalize_rewards": False}}, [{}], "Set env.normalize_rewards"),
        ({}, [{"value/explained_variance": 0}], "network.recurrent"),
        ({}, [{"value/explained_variance": 0.9}], "No metric shows why"),
    ],
)
def test_the_cause_is_the_one_that_the_metrics_show(settings, windows, words):
    spec, history = resolve(check_spec({"env": "X"} | settings), EnvTraits(4, 0, 2)), History()
    for window in windows:
        usual = {"schedule/learning_rate": 1e-3}
        history.add({name: (value, 1) for name, value in (usual | window).items()})
    scores = Scores(random=NOISE[::-1], best=NOISE, last=NOISE)
    [(code, message)] = diagnose(spec, 10**6, scores, history)
    assert code == "did_not_learn"
    assert words in message


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
@pytest.mark.parametrize(
    ("means", "noise", "without_gain"),
    [
        ([10, 20, 30], 0, 0),
        ([10, 20, 20, 19], 0, 2),
        ([100, 100.4, 100.8], 0, 2),
        ([100, 100.4, 100.8, 101.2], 0, 0),
        ([100, 105], 10, 1),
        ([100, 115], 10, 0),
    ],
    ids=["rising", "flat", "creeping", "creeping far enough", "within noise", "beyond noise"],
)
def test_what_counts_as_a_real_gain(unit, means, noise, without_gain):
    scores = Scores(random=[0.0] * len(NOISE))
    for index, mean in enumerate(means):
        scores.add([unit * (mean + index * noise * each) for each in NOISE])
    assert scores.without_gain == without_gain


def test_patience_ends_a_run_and_is_counted_across_a_pause(tmp_path):
    spec = quick("a2c", "Constant", stop={"patience": 3}, evaluation={"every_steps": 64})
    Run(spec, folder=tmp_path, stop_at=192)
    run = Run(spec, resume=tmp_path, folder=tmp_path)
    assert (run.trainer.step, run.trainer.summary.stop_reason) == (4 * 64, "patience")
    further = Run(quick("a2c", "Constant", total_steps=640), resume=tmp_path).trainer
    assert (further.step, further.summary.stop_reason) == (640, "total_steps")


def test_patience_begins_with_the_first_update():
    algorithm, rules = {"name": "sac", "learning_starts": 50}, {"stop": {"patience": 2}}
    run = Run(quick(algorithm, "Constant", evaluation={"every_steps": 10}, **rules))
    assert run.trainer.step == 70


@pytest.mark.slow
def test_an_environment_alone_trains_until_it_stops_gaining_and_its_resolved_spec_repeats_it():
    spec = {"env": {"id": "toy_envs:Sign-v0"}, "evaluation": {"every_steps": 2048}}
    first = Run(spec)
    summary, resolved = first.trainer.summary, first.trainer.resolved
    assert (summary.stop_reason, summary.last_eval_return) == ("patience", 1)
    assert summary.choice.startswith("auto chose ppo, because a step takes")
    assert Run(resolved).repeatable_curves == first.repeatable_curves


def test_auto_measures_a_dear_step_and_keeps_its_choice_on_a_resume_or_a_warm_start(tmp_path):
    def spec(delay, steps):
        env = {"id": "Troubled", "kwargs": {"delay": delay}}
        return quick("auto", env, total_steps=steps)

    with Trainer(spec(0.002, 10**6)) as trainer:
        trainer.save(tmp_path)
        assert "sac needs the fewest steps" in trainer.summary.choice
        assert trainer.resolved["algorithm"]["gamma"] == 0.98  # Its episodes have 10 steps.
    for options in ({"checkpoint": tmp_path}, {"start_from": tmp_path}):
        with Trainer(spec(0, 10**6), **options) as trainer:
            assert trainer.resolved["algorithm"]["name"] == "sac"
            assert trainer.summary.choice.startswith("auto chose sac")
