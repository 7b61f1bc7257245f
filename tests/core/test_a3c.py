import multiprocessing
import time

import psutil
import pytest

from rlyard_core import Observer, Trainer, TrainingError
from training import Run, quick, saved_agent


def a3c(**options):
    return {"name": "a3c", "actors": 2, **options}


def test_actors_learn_through_shared_weights_and_statistics(tmp_path):
    env = {"id": "Sign", "num_envs": 4, "kwargs": {"spread": 1}, "normalize_observations": True}
    algorithm = a3c(learning_rate=0.01, rollout_steps=5, normalize_advantage=True, gae_lambda=0.9)
    evaluation = {"episodes": 40, "every_steps": 2000}
    run = Run(quick(algorithm, env, total_steps=8000, evaluation=evaluation), folder=tmp_path)

    assert run.last("eval/return_mean") == 1
    assert [step // 100 for step in run.curves["eval/return_mean"]] == [20, 40, 60, 80]
    # The parent never learns, so what it saved was written by the actors. Each made about half of
    # the updates, and a race may lose a count now and then.
    shared = saved_agent(tmp_path)["optimizers"]["actor"]
    assert shared["steps"][0] == pytest.approx(run.trainer.step / 20, rel=0.1)
    assert shared["square"]["head.linear.weight"].max() > 0
    assert not multiprocessing.active_children()


class Meddler(Observer):
    """Does something to an actor once training is under way, and stops 3000 steps later."""

    def __init__(self, trainer, action):
        self._trainer, self._action, self._until = trainer, action, None
        self._deadline = time.monotonic() + 60

    def should_stop(self):
        assert time.monotonic() < self._deadline, "training has come to a standstill"
        if self._until is None and self._trainer.step > 0:
            self._action(psutil.Process(multiprocessing.active_children()[0].pid))
            self._until = self._trainer.step + 3000
        return self._until is not None and self._trainer.step > self._until


SLOW = {"id": "Troubled", "kwargs": {"delay": 0.0002}}


@pytest.mark.slow
def test_no_actor_waits_for_another(monkeypatch):
    monkeypatch.setattr("rlyard_core.runtime.children._CLOSING_SECONDS", 1)
    with Trainer(quick(a3c(), SLOW, total_steps=10**9, metrics={"every_steps": 100})) as trainer:
        assert len(multiprocessing.active_children()) == 2
        trainer.train(Meddler(trainer, psutil.Process.suspend))
        assert trainer.step > 3000
    assert not multiprocessing.active_children()


def test_a_killed_actor_is_noticed():
    with (
        Trainer(quick(a3c(), SLOW, total_steps=10**9, metrics={"every_steps": 100})) as trainer,
        pytest.raises(TrainingError, match=r"Actor \d was killed by SIGKILL") as caught,
    ):
        trainer.train(Meddler(trainer, psutil.Process.kill))
    assert caught.value.fault.code == "killed"
    assert not multiprocessing.active_children()


def test_an_actors_exception_arrives_with_its_traceback():
    env = {"id": "Troubled", "kwargs": {"trouble": "raise", "at": 20}}
    with pytest.raises(TrainingError, match=r"Actor \d: .* the pump is dry") as caught:
        Run(quick(a3c(), env))
    assert "toy_envs.py" in caught.value.fault.traceback


def test_carries_on_from_a_checkpoint(tmp_path):
    spec = quick(a3c(actors=1, rollout_steps=5), {"id": "Constant", "num_envs": 2}, total_steps=100)
    first = Run(spec, folder=tmp_path)
    second = Run(first.trainer.resolved | {"total_steps": 250}, resume=tmp_path, folder=tmp_path)
    assert second.trainer.step == 250
    assert saved_agent(tmp_path)["optimizers"]["actor"]["steps"] == [25]


def test_each_actor_seeds_its_environments_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_SEEDS", str(tmp_path))
    Trainer(quick(a3c(), {"id": "Constant", "num_envs": 3})).close()
    assert len({path.name for path in tmp_path.iterdir()} - {"0"}) == 6  # The checks use 0.
