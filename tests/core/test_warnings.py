"""A job says when its results may mislead, in its log and in its summary."""

import pytest
from gymnasium.wrappers import TransformReward

from rlyard_core import Observer, Trainer, TrainingError
from rlyard_core.checks.monitor import Monitor
from rlyard_core.checks.report import check_env
from rlyard_core.envs.flags import TIMED_OUT
from rlyard_core.policies.video import VideoRecorder
from rlyard_core.training import scoring
from rlyard_core.training import trainer as trainer_module
from rlyard_core.user_code import UserCode
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.validation import check_spec
from toy_envs import Constant
from training import Run, quick

FROZEN = {"name": "a2c", "learning_rate": 0}
CUT, STUCK = "evaluation_cut", "deterministic_policy_stuck"


def warnings_of(trainer):
    """These runs are not meant to learn. `test_diagnosis.py` covers that warning."""
    found = {each.code: each.message for each in trainer.summary.warnings}
    found.pop("did_not_learn", None)
    return found


def turnstile(env=None, **evaluation):
    evaluation = {"episodes": 3, "every_steps": 128, "max_episode_steps": 50, **evaluation}
    return quick(FROZEN, {"id": "Turnstile", **(env or {})}, total_steps=256, evaluation=evaluation)


def test_a_cut_evaluation_says_so_once_and_that_sampling_gets_through(tmp_path, caplog):
    run = Run(turnstile(), folder=tmp_path)
    found = warnings_of(run.trainer)
    assert list(run.curves["eval/return_mean"].values()) == [-50, -50]
    assert list(found) == [CUT, STUCK]
    assert "3 of 3 evaluation episodes had not ended after 50 steps" in found[CUT]
    for words in ("cut there by evaluation.max_episode_steps", "evaluation.deterministic to false"):
        assert caplog.text.count(words) == 1
    assert warnings_of(Run(turnstile(), resume=tmp_path).trainer) == found

    advised = turnstile(deterministic=False) | {"total_steps": 320}
    assert warnings_of(Run(advised, resume=tmp_path).trainer) == {}


@pytest.mark.parametrize(
    ("spec", "codes"),
    [
        (turnstile({"max_episode_steps": 40}), [STUCK]),
        (turnstile({"max_training_episode_steps": 1}), [CUT]),
        (quick(FROZEN, {"id": "Constant", "max_episode_steps": 10}, total_steps=128), []),
        (quick(FROZEN, {"id": "Constant", "max_episode_steps": 11}, total_steps=128), [CUT]),
    ],
    ids=["its own limit", "training is cut too", "ends at the last step", "ends a step later"],
)
def test_each_time_limit_is_told_apart(spec, codes):
    assert list(warnings_of(Run(spec).trainer)) == codes


@pytest.mark.parametrize(("others", "codes"), [(135, [STUCK]), (230, [])])
def test_sampling_is_advised_only_where_it_earns_more_than_the_whole_evaluation(others, codes):
    earned, length = Metric.EPISODE_RETURN, Metric.EPISODE_LENGTH
    monitor = Monitor(check_spec({"env": "LunarLander-v3"}), [])
    monitor.note_training({earned: (137, 1), length: (365, 1)})
    hovering = {earned: 130, length: 1000, TIMED_OUT: 1}
    monitor.review([hovering, *[{earned: others, length: 300}] * 9], [])
    assert [each.code for each in monitor.warnings] == codes


class Reporting(Constant):
    def __init__(self, won_at=None):
        super().__init__(terminate_at=5)
        self.won_at, self.lifetime = won_at, 0

    def step(self, action):
        self.lifetime += 1
        info = {"costs": {"energy": self.steps}, "crashes": 0}
        return *super().step(action)[:4], info | (
            {"won": 1} if self.lifetime == self.won_at else {}
        )


@pytest.mark.parametrize("reduce", ["last", "sum"])
def test_a_mistyped_info_key_is_named_with_the_nearest(caplog, reduce):
    metrics = [{"key": key, "reduce": reduce} for key in ("costs.enrgy", "crashes")]
    run = Run(quick("a2c", {"info_metrics": metrics}, total_steps=64), env_factory=Reporting)
    [(code, message)] = warnings_of(run.trainer).items()
    assert code == "missing_info_key"
    assert "names costs.enrgy" in message
    assert message.endswith("Did you mean costs.energy?")
    assert message in caplog.text
    assert not [name for name in run.curves if "flag" in name]


def test_a_rare_info_key_is_missed_only_until_training_has_seen_it(tmp_path):
    def codes(steps, **options):
        env = {"info_metrics": "won", "num_envs": 1, "kwargs": {"won_at": 50}}
        spec = quick("a2c", env, total_steps=steps)
        return list(
            warnings_of(Run(spec, env_factory=Reporting, folder=tmp_path, **options).trainer)
        )

    assert codes(16) == ["missing_info_key"]
    assert codes(80, resume=tmp_path) == codes(96, resume=tmp_path) == []


def test_an_ambiguous_argument_is_named_even_if_it_breaks_the_environment(caplog):
    def lake(**kwargs):
        return quick("a2c", {"id": "FrozenLake-v1", "kwargs": kwargs})

    with Trainer(lake(is_slippery=False)) as plain, Trainer(lake(is_slippery="no")) as doubtful:
        assert warnings_of(plain) == {}
        assert (
            'env.kwargs.is_slippery: is the text "no"' in warnings_of(doubtful)["ambiguous_setting"]
        )

    with pytest.raises(TrainingError):
        Trainer(lake(map_name="None"))
    assert 'map_name: is the text "None"' in caplog.text
    report = check_env(check_spec(lake(map_name="None")), UserCode())
    assert report.error.code == "env_error"
    assert 'map_name: is the text "None"' in report.warnings[0]


def test_the_first_checks_warnings_are_in_the_summary_too():
    found = warnings_of(Run(quick("a2c", "Sign", total_steps=1)).trainer)
    assert "set env.normalize_observations" in found["env_check"]


@pytest.mark.parametrize(("name", "codes"), [("Scouting", ["late_reward"]), ("Relay", [])])
def test_a_reward_for_an_absent_agent_is_pointed_out(name, codes):
    spec = quick(FROZEN, {"entry_point": f"feature_envs:{name}"}, total_steps=1)
    assert list(warnings_of(Run(spec).trainer)) == codes


class Clock(Observer):
    """A second passes at each step of an environment, and at no other time."""

    now = 0.0

    def __init__(self):
        self.checkpoints = []

    def monotonic(self):
        return self.now

    def wrap(self, env):
        def tick(reward):
            self.now += 1
            return reward

        return TransformReward(env, tick)

    def on_checkpoint(self, eval_return):
        self.checkpoints.append(eval_return)


def against_the_clock(monkeypatch, seconds, **evaluation):
    algorithm, env = {"name": "a2c", "rollout_steps": 1}, {"num_envs": 1}
    rules = {"stop": {"seconds": seconds}, "checkpoints": {"every_seconds": None}}
    spec = quick(algorithm, env, evaluation=evaluation, **rules)
    monkeypatch.setattr(trainer_module, "time", clock := Clock())
    monkeypatch.setattr(scoring, "time", clock)
    monkeypatch.setattr(scoring.Scorer, "play_at_random", lambda *_: ([], set()))
    with Trainer(spec, env_factory=lambda: clock.wrap(Constant())) as trainer:
        clock.now = 0
        assert trainer.train(clock)
    assert trainer.summary.stop_reason == "seconds"
    return trainer, clock


@pytest.mark.parametrize(
    ("seconds", "every_steps", "length", "ends_at", "step", "scores"),
    [
        (20, 10, 10**6, 26, 10, [None]),
        (20, 10**6, 10**6, 26, 20, [None]),
        (200, 10**6, 10**6, 221, 200, [None]),
        (20, 10, 13, 23, 10, [13]),
        (30, 10, 15, 36, 15, [15, None]),
    ],
    ids=["under way", "the last", "a tenth over", "just in time", "after a whole one"],
)
def test_time_running_out_ends_an_evaluation(
    monkeypatch, seconds, every_steps, length, ends_at, step, scores
):
    trainer, clock = against_the_clock(
        monkeypatch, seconds, every_steps=every_steps, max_episode_steps=length
    )
    assert (clock.now, trainer.step, clock.checkpoints) == (ends_at, step, scores)
    assert trainer.summary.last_eval_return == scores[0]
    found = warnings_of(trainer)
    assert ("evaluation_out_of_time" in found, CUT in found) == (not scores[-1], bool(scores[0]))


def test_time_running_out_in_a_video_keeps_the_score(monkeypatch):
    def film_for_ever(recorder, snapshot, on_wait):
        while True:
            trainer_module.time.now += 1
            on_wait()

    monkeypatch.setattr(VideoRecorder, "record", film_for_ever)
    _, clock = against_the_clock(monkeypatch, 20, video=True, max_episode_steps=2)
    assert (clock.now, clock.checkpoints) == (26, [2])
