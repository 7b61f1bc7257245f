"""`env.curriculum`: what training and evaluations play, and that a resume changes nothing."""

import pytest

from markets import Market, market
from rlyard_core import Observer, Trainer, TrainingError
from simulators import batched, events
from training import Run, broken_and_unbroken, quick, slow

A2C = {"name": "a2c", "rollout_steps": 3, "learning_rate": 0.01}
PPO = {"name": "ppo", "rollout_steps": 8, "batch_size": 16, "learning_rate": 0.01}
SAC = {"name": "sac", "batch_size": 16, "learning_starts": 20}
RAMP = {"attribute": "level", "schedule": [[100, 1], [400, 4]]}


def stages(*pairs, attribute="level"):
    return {"attribute": attribute, "stages": [{"value": v, "until": u} for v, u in pairs]}


OPEN_STAGES = stages((1, 0), (2, 0), (4, None))  # Each evaluation passes a mark.


def job(curriculum, algorithm=A2C, env=(), evaluation=(), **settings):
    base = {"num_envs": 2, "curriculum": curriculum}
    env = dict(env) if "id" in env else market() | {"info_metrics": "level"} | dict(env)
    evaluation = {"every_steps": 100, "episodes": 2, "max_episode_steps": 20} | dict(evaluation)
    settings = {"total_steps": 600, "metrics": {"every_steps": 50}} | settings
    return quick(algorithm, base | env, evaluation=evaluation, **settings)


@pytest.mark.parametrize("curriculum", [RAMP, OPEN_STAGES], ids=["schedule", "stages"])
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (A2C, {}),
        (PPO, {}),
        (SAC, {}),
        (A2C, {"env": {"max_copies": 2}}),
        (A2C, {"env": {"max_copies": 2}, "evaluation": {"kwargs": {"price": 2}}}),
        slow(A2C, {"env": {"processes": 2}}),
        slow(A2C, {"resources": {"learners": 2}}),
        slow({"name": "a3c", "actors": 2, "rollout_steps": 3}, {}),
    ],
)
def test_training_moves_on_and_evaluations_play_the_last_value(curriculum, algorithm, settings):
    run = Run(job(curriculum, algorithm, **settings))
    played, charted = (list(run.curves[f"{k}/level"].values()) for k in ("info", "curriculum"))
    # An actor that has been kept waiting may end its old episodes in the last window.
    last = max(played[-2:]) if algorithm["name"] == "a3c" else played[-1]
    assert (played[0], last) == (charted[0], charted[-1]) == (1, 4)
    assert any(1 < level < 4 for level in played)
    assert set(run.curves["eval/info/level"].values()) == {4}


def test_a_batch_that_steps_its_own_copies_follows_it():
    spec = job(OPEN_STAGES) | {"env": {"curriculum": OPEN_STAGES, "info_metrics": "level"}}
    run = Run(spec, env_factory=lambda: batched("SameStep", Market))
    assert (run.curves["info/level"][54], run.last("info/level")) == (1, 4)
    assert set(run.curves["eval/info/level"].values()) == {4}


def test_a_mark_is_judged_at_its_own_stage_which_wins_nothing_else():
    """A perfect policy earns 5 / level."""
    curriculum = stages((1, 5), (2, 5), (4, None))
    run = Run(job(curriculum, stop={"eval_return": 2}))
    summary = run.trainer.summary

    assert (summary.best_eval_return, summary.stop_reason) == (1.25, "total_steps")
    assert run.policy.evaluate() == [1.25] * 2
    assert (max(run.curves["eval/stage_score"].values()), run.last("eval/stage_score")) == (5, 2.5)
    assert run.last("curriculum/level") == 2
    assert summary.warnings[0].code == "curriculum_unfinished"
    assert "level at 2, short of the curriculum's last value, 4" in summary.warnings[0].message


def test_a_goal_that_is_met_early_at_the_last_value_is_no_shortfall():
    summary = Run(job(RAMP, stop={"eval_return": 1.25})).trainer.summary
    assert summary.stop_reason == "eval_return"
    assert "curriculum_unfinished" not in [each.code for each in summary.warnings]


def test_marks_follow_the_goal_and_text_is_charted_by_its_stage():
    curriculum = stages(("hard", 4), ("far", 2), ("x", None))
    run = Run(job(curriculum, evaluation={"objective": {"key": "level", "goal": "min"}}))
    assert list(run.curves["eval/stage_score"].values()) == [4, 3, 3, 3, 3, 3]
    assert (run.last("curriculum/level"), run.last("eval/objective")) == (2, 1)


def test_a_held_out_value_overrules_the_last_and_a_schedule_may_be_whole_numbers():
    run = Run(job(RAMP | {"integer": True}, evaluation={"kwargs": {"level": 9}}))
    assert set(run.curves["curriculum/level"].values()) == {1, 2, 3, 4}
    assert set(run.curves["eval/info/level"].values()) == {9}


@pytest.mark.parametrize(
    ("curriculum", "step"),
    [(RAMP, 500), (OPEN_STAGES, 400), (stages((1, 9), (2, None)), 300)],
    ids=["schedule", "passed", "stuck"],
)
def test_patience_waits_while_the_curriculum_advances(curriculum, step):
    run = Run(job(curriculum, evaluation={"objective": "price"}, stop={"patience": 2}))
    assert run.trainer.summary.stop_reason == "patience"
    assert run.trainer.step // 100 * 100 == step


PENDULUM = {"id": "Pendulum-v1", "max_episode_steps": 37}
GRAVITY = {"attribute": "g", "schedule": {"start": 2, "end": 12}}
GRAVITIES = stages((2.0, -1e6), (5.0, -1e6), (8.0, -1e6), (12.0, None), attribute="g")


@pytest.mark.parametrize(
    "spec",
    [
        job(RAMP),
        job(OPEN_STAGES, SAC),
        job(GRAVITY, SAC, PENDULUM),
        job(GRAVITIES, PPO, PENDULUM),
        job(OPEN_STAGES, env={"max_copies": 2}),
        slow(job(GRAVITIES, env=PENDULUM | {"processes": 2})),
        slow(job(GRAVITIES, env=PENDULUM, resources={"learners": 2})),
    ],
)
def test_a_broken_run_equals_an_unbroken_one(spec, tmp_path):
    assert broken_and_unbroken(tmp_path, spec, (100, 104, 230, 320)) == (True, None)


@pytest.mark.slow
def test_a_copy_that_is_restarted_goes_on_at_the_present_value(tmp_path):
    journal, fault = tmp_path / "journal", tmp_path / "fault"
    fault.touch()
    env = market(journal=str(journal), fragile=str(fault)) | {"max_restarts": 1, "isolate": True}

    class Breaking(Run):
        def on_metrics(self, step, values):
            super().on_metrics(step, values)
            if 450 <= step < 500:
                journal.unlink()
                fault.unlink()

    assert Breaking(job(RAMP, env=env)).last("env/restarts") == 1
    assert {words[2] for words in events(journal) if words[1] == "level"} == {"4.0"}


def test_an_evaluation_that_is_repeated_after_a_stop_plays_the_last_value_too():
    class Remembering(Market):
        def get_state(self):
            return [self.t, self.level]

        def set_state(self, state):
            self.t, self.level = state

    class Stopping(Observer):
        def should_stop(self):
            return trainer.step >= 200

    spec = job(stages((1, 9), (4, None)), evaluation={"objective": "level"}, total_steps=200)
    with Trainer(spec, env_factory=Remembering) as trainer:
        assert [trainer.train(Stopping()), trainer.train()] == [False, True]
        assert trainer.summary.last_objective == 4


def test_a_missing_attribute_fails_at_the_start():
    with pytest.raises(TrainingError, match=r"env\.curriculum.*levle"):
        Trainer(job(RAMP | {"attribute": "levle"}))
