"""How many copies a job makes, where, and what it finds out about them."""

import subprocess
import sys
import threading
from itertools import pairwise

import gymnasium as gym
import pytest

from rlyard_core import Trainer, TrainingError
from rlyard_core.checks.report import check_env
from rlyard_core.envs import closing
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.validation import check_spec
from simulators import Journaled, events, most_alive, still_open
from training import Run, broken_and_unbroken, quick, slow

PPO = {"name": "ppo", "rollout_steps": 16, "batch_size": 16, "learning_rate": 0.01}
SAC = {"name": "sac", "batch_size": 8, "learning_starts": 10, "learning_rate": 0.01}


@pytest.fixture
def journal(tmp_path):
    return str(tmp_path / "journal")


def simulator(name, kwargs=None, **env):
    return {"entry_point": f"simulators:{name}", "kwargs": kwargs or {}, **env}


def warnings_of(trainer):
    return {each.code: each.message for each in trainer.summary.warnings}


@pytest.mark.parametrize(
    ("algorithm", "most", "more"),
    [
        (PPO, 1, {}),
        (SAC, 1, {}),
        (PPO, 2, {}),
        (PPO, 5, {}),
        (PPO, 3, {"num_envs": 3}),
        slow(PPO, 2, {"num_envs": 2, "processes": 2}),
        (PPO, 1, {"isolate": True}),
        slow({"name": "a3c", "learning_rate": 0.01}, 3, {}),
    ],
)
def test_a_job_learns_within_its_licences(journal, algorithm, most, more):
    env = simulator("Journaled", {"journal": journal, "seats": most}, max_copies=most, **more)
    run = Run(
        quick(algorithm, env, total_steps=600, evaluation={"every_steps": 200, "episodes": 3})
    )

    assert run.last("eval/return_mean") == 5
    assert len(run.curves["eval/return_mean"]) == 3
    assert set(run.curves["train/episode_length"].values()) == {5}
    assert run.policy.evaluate() == [5, 5, 5]
    assert (most_alive(journal), still_open(journal)) == (most, set())


@pytest.mark.parametrize("algorithm", [PPO, SAC, "a2c"], ids=["ppo", "sac", "a2c"])
def test_evaluation_borrows_the_one_copy_only_between_episodes(journal, algorithm):
    env = simulator("Journaled", {"journal": journal, "length": 7}, max_copies=1)
    algorithm = {"name": "a2c", "rollout_steps": 5} if algorithm == "a2c" else algorithm
    run = Run(quick(algorithm, env, total_steps=200, evaluation={"every_steps": 45}))

    *during, _ = run.curves["eval/return_mean"]
    assert [step % 7 for step in during] == [0] * 4
    job = events(journal)[-1][0]
    cut_at = [
        e[2] for e in events(journal) if e[:2] == (job, "reset") and e[2] not in ("None", "0", "7")
    ]
    assert len(cut_at) <= 1  # By the last evaluation, after which nothing is learned.


def test_an_endless_episode_does_not_put_evaluation_off_for_ever():
    env = {"id": "Constant", "max_copies": 1}
    run = Run(quick(SAC, env, total_steps=100, evaluation={"every_steps": 30}))
    assert list(run.curves["eval/return_mean"]) == [40, 70, 100]


@pytest.mark.parametrize("algorithm", [PPO, SAC], ids=["ppo", "sac"])
def test_a_job_that_lends_its_copy_resumes_exactly(tmp_path, algorithm):
    env = simulator("Saved", {"length": 23}, max_copies=1)
    spec = quick(algorithm, env, total_steps=200, evaluation={"every_steps": 60})
    assert broken_and_unbroken(tmp_path, spec, [20, 62, 69, 130]) == (True, None)


@pytest.mark.parametrize("most", [1, slow(2)])
def test_a_video_is_made_within_the_limit_too(journal, most):
    env = simulator("Journaled", {"journal": journal, "seats": most}, max_copies=most)
    run = Run(quick(PPO, env, total_steps=64, evaluation={"video": True, "every_steps": 30}))
    assert len(run.videos) >= 2
    assert (most_alive(journal), still_open(journal)) == (most, set())


@pytest.mark.parametrize("seats", [1, 3])
def test_a_job_that_runs_out_of_licences_names_the_setting(journal, seats):
    with pytest.raises(TrainingError, match=r"no licence is free.*set env.max_copies"):
        Run(quick("a2c", simulator("Journaled", {"journal": journal, "seats": seats})))
    assert not still_open(journal)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env": {"isolate": "maybe"}}, "^env.isolate: must be auto, true or false"),
        ({"env": {"max_copies": 2, "num_envs": 3}}, "training alone needs 3"),
        ({"env": {"max_copies": 1}, "algorithm": "a3c"}, "cannot borrow from actors"),
        ({"env": {"max_copies": 3}, "evaluation": {"copies": 5}}, "no room for evaluation.copies"),
        ({"evaluation": {"enabled": False}, "stop": {"patience": 3}}, "needs evaluations"),
        ({"env": {"max_restarts": 1}, "resources": {"learners": 2}}, "learners to be 1"),
    ],
)
def test_what_cannot_be_kept_to_is_refused(settings, words):
    with pytest.raises(SpecError, match=words):
        check_spec(settings | {"env": {"id": "CartPole-v1", **settings.get("env", {})}})


def test_without_evaluation_only_training_has_copies(journal, tmp_path):
    env = simulator("Journaled", {"journal": journal}, num_envs=3)
    run = Run(quick(PPO, env, total_steps=96, evaluation={"enabled": False}), folder=tmp_path)

    summary = run.trainer.summary
    assert (summary.best_eval_return, summary.random_return, summary.warnings) == (None, None, [])
    assert (most_alive(journal), run.checkpoints) == (3, [(96, None)])
    assert not [name for name in run.curves if name.startswith("eval/")]


@pytest.mark.slow
def test_copies_that_wait_to_start_do_so_side_by_side(journal):
    env = simulator("Journaled", {"journal": journal, "start": 3}, num_envs=3)
    Run(quick(PPO, env, total_steps=1, evaluation={"episodes": 5}))

    made, ready = ([float(e[2]) for e in events(journal) if e[1] == k] for k in ("made", "ready"))
    assert max(made[1:5]) < min(ready[1:5])  # After the trial's: three to train, one to evaluate.
    assert most_alive(journal) == 4


def test_steps_that_wait_get_a_process_each_in_evaluation_too(journal):
    env = simulator("Journaled", {"journal": journal, "wait": 0.02, "length": 2}, num_envs=3)
    run = Run(
        quick({"name": "a2c", "rollout_steps": 2}, env, total_steps=6, evaluation={"episodes": 2})
    )
    processes = [e[0].split("-")[0] for e in events(journal) if e[1] == "made"]
    assert len(set(processes[2:])) == len(processes[2:]) == 3 + 2
    assert run.policy.evaluate() == [run.last("eval/return_mean")] * 2


@pytest.mark.slow
def test_a_script_needs_no_guard_for_its_environments_processes(tmp_path):
    script = """
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv
from rlyard_core import Trainer

class Mine(CartPoleEnv): pass
gym.register("Mine-v0", entry_point=Mine)
env = {"id": "Mine-v0", "num_envs": 2, "isolate": True}
spec = {"algorithm": "a2c", "env": env, "total_steps": 1, "evaluation": {"episodes": 1}}
with Trainer(spec) as trainer:
    print("trained", trainer.train())
"""
    (tmp_path / "train.py").write_text(script)
    printed = subprocess.check_output([sys.executable, tmp_path / "train.py"], text=True)
    assert printed.splitlines() == ["trained True"]


def checked(name, kwargs, **env):
    return check_env(check_spec({"env": simulator(name, kwargs, **env)}), UserCode())


@pytest.mark.parametrize("noise", [None, "global", "unseeded"])
@pytest.mark.parametrize("shared", ["place", "goal", "clock"])
def test_shared_state_is_found(shared, noise):
    with Trainer(
        {
            "env": simulator("Lane", {"shared": shared, "noise": noise}, num_envs=1),
            "evaluation": {"enabled": False},
        }
    ) as trainer:
        assert trainer.resolved["env"]["isolate"] is True
        assert "each gets its own process" in warnings_of(trainer)["shared_state"]


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        *(("Lane", {"noise": noise}) for noise in (None, "global", "unseeded", "rare")),
        *(("Records", {"count": count}) for count in (2, 3, 10)),
    ],
)
def test_chance_and_a_walk_through_records_are_no_shared_state(name, kwargs):
    with Trainer(quick("ppo", simulator(name, kwargs))) as trainer:
        assert trainer.resolved["env"]["isolate"] is False
        assert "shared_state" not in warnings_of(trainer)


@pytest.mark.slow
def test_the_check_reports_shared_state_and_what_refusing_isolation_costs():
    assert "share state" in checked("Lane", {"shared": "place"}).warnings[0]
    assert "Scores will be wrong" in checked("Lane", {"shared": "place"}, isolate=False).warnings[0]


@pytest.mark.slow
def test_entangled_copies_get_their_true_score_and_the_warning_outlasts_a_resume(tmp_path):
    env = simulator("Lane", {"shared": "place"}, num_envs=4)
    spec = quick(PPO, env, total_steps=1500, evaluation={"episodes": 4, "max_episode_steps": 20})
    Run(spec, folder=tmp_path, stop_at=64)
    run = Run(spec, resume=tmp_path)
    assert run.last("eval/return_mean") == -2
    assert list(warnings_of(run.trainer)) == ["shared_state"]


@pytest.mark.parametrize(("episodes", "mean"), [(10, 4.5), (4, 1.5), (13, 48 / 13)])
@pytest.mark.parametrize("isolate", [False, slow(True)])
def test_a_walk_through_records_is_evaluated_on_its_first_ones_every_time(episodes, mean, isolate):
    evaluation = {"episodes": episodes, "every_steps": 32}
    env = simulator("Records", num_envs=2, isolate=isolate)
    run = Run(quick(PPO, env, total_steps=96, evaluation=evaluation))
    assert list(run.curves["eval/return_mean"].values()) == [pytest.approx(mean)] * 3
    assert run.policy.evaluate() == [n % 10 for n in range(episodes)]
    assert "env_check" not in warnings_of(run.trainer)


@pytest.mark.parametrize("kwargs", [{"length": 70}, {"is_noisy": True}])
def test_a_walk_is_found_though_it_shows_late_or_under_noise(tmp_path, kwargs):
    evaluation = {"episodes": 4, "every_steps": 16, "max_episode_steps": 100}
    spec = quick(
        "a2c", simulator("Records", kwargs, num_envs=2), total_steps=64, evaluation=evaluation
    )
    first, second = Run(spec, folder=tmp_path, stop_at=20), Run(spec, resume=tmp_path)
    assert {x for run in (first, second) for x in run.curves["eval/return_mean"].values()} == {1.5}


def test_state_that_shows_late_is_found_whatever_the_algorithm():
    with Trainer(quick("a2c", simulator("Lane", {"shared": "clock"}, num_envs=1))) as trainer:
        assert "shared_state" in warnings_of(trainer)


@pytest.mark.slow
def test_state_that_isolation_does_not_separate_is_not_called_cured(tmp_path):
    [warning] = checked("Scratch", {"file": str(tmp_path / "goal")}).warnings
    assert "even in separate processes" in warning


@pytest.mark.slow
def test_shared_state_that_a_resume_finds_again_is_warned_of_once(tmp_path):
    env = simulator("Scratch", {"file": str(tmp_path / "goal")}, num_envs=1, isolate=True)
    with Trainer(spec := quick("a2c", env)) as trainer:
        trainer.save(tmp_path / "saved")
    with Trainer(spec, tmp_path / "saved") as trainer:
        assert [each.code for each in trainer.summary.warnings].count("shared_state") == 1


def test_a_class_that_no_child_could_make_waits_in_this_process():
    lock = threading.Lock()

    class Locked(Journaled):
        def step(self, action):
            with lock:
                return super().step(action)

    gym.register("Locked-v0", entry_point=Locked, kwargs={"wait": 0.01})
    with Trainer(quick("a2c", {"id": "Locked-v0", "num_envs": 2})) as trainer:
        assert trainer.resolved["env"]["processes"] == 1


def test_a_borrowed_walk_goes_on_in_order_and_says_so():
    env = simulator("Records", max_copies=1)
    run = Run(quick(PPO, env, total_steps=48, evaluation={"episodes": 10, "every_steps": 16}))
    assert set(run.curves["eval/return_mean"].values()) == {4.5}
    assert "go on from where training is" in warnings_of(run.trainer)["unequal_evaluations"]


def test_a_close_that_hangs_or_fails_keeps_no_other_copy_open(monkeypatch, caplog):
    monkeypatch.setattr(closing, "_PATIENCE_SECONDS", 0.01)
    closed = [threading.Event() for _ in range(3)]

    class Copy:
        def __init__(self, ours, awaited):
            self.ours, self.awaited = ours, awaited

        def close(self):
            assert self.awaited.wait(30)  # Each hangs until the next is closed.
            self.ours.set()
            raise OSError("the port is busy")

    (last := threading.Event()).set()
    closing.close_envs(Copy(*pair) for pair in pairwise([*closed, last]))
    assert caplog.text.count("the port is busy") == 3
