"""Training in the test's own process."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from rlyard_core import Observer, Trainer
from rlyard_core.envs import open_envs
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.files import PART, TRAINING_STATE
from rlyard_core.user_code import UserCode
from rlyard_schemas.checkpoints import STATE_FILE
from rlyard_schemas.spec.presets import overlay

QUICK = {
    "seed": 0,
    "resources": {"device": "cpu"},
    "network": {"hidden": [16]},
    "evaluation": {"every_steps": 10**9, "episodes": 1, "max_episode_steps": 10},
    "env": {"normalize_observations": False, "normalize_rewards": False},
}


def quick(algorithm, env, **settings):
    """A small spec, with a bare name standing for a toy environment."""
    algorithm = {"name": algorithm} if isinstance(algorithm, str) else algorithm
    env = {"id": env} if isinstance(env, str) else dict(env)
    if "id" in env and "-v" not in env["id"]:
        env["id"] = f"toy_envs:{env['id']}-v0"
        env.setdefault("isolate", False)  # Which keeps the trial short of a toy's troubles.
    return overlay(QUICK, {"algorithm": algorithm, "env": env, **settings})


def slow(*values):
    """One case of a parametrized test, which `make test-fast` leaves out."""
    return pytest.param(*values, marks=pytest.mark.slow)


class Run(Observer):
    """Trains a spec, and keeps what it reported. With `folder`, it saves checkpoints there."""

    def __init__(self, spec, *, folder=None, resume=None, stop_at=None, **options):
        self.curves = defaultdict(dict)
        self.checkpoints, self.videos = [], {}
        self._folder, self._stop_at = folder, stop_at
        with Trainer(spec, resume, **options) as self.trainer:
            self.finished = self.trainer.train(self)
            self.policy = self.trainer.policy()

    def on_metrics(self, step, values):
        for name, value in values.items():
            assert step not in self.curves[name]
            self.curves[name][step] = value

    def on_checkpoint(self, eval_return):
        self.checkpoints.append((self.trainer.step, eval_return))
        if self._folder:
            self.trainer.save(self._folder)

    def on_video(self, step, content):
        self.videos[step] = content

    def should_stop(self):
        return self._stop_at is not None and self.trainer.step >= self._stop_at

    def last(self, name):
        return list(self.curves[name].values())[-1]

    @property
    def repeatable_curves(self):
        return {name: curve for name, curve in self.curves.items() if not name.startswith("time/")}


def batch_of(env, purpose, count=1, factory=None, spaces=None):
    plan = BatchPlan(env, UserCode(env_factory=factory), purpose, range(count))
    return open_envs(plan, spaces, Restarts(env.max_restarts))


def through_a_file(content):
    with tempfile.TemporaryDirectory() as folder:
        PART.write(path := Path(folder, "file"), content)
        return PART.read(path)


def saved_agent(folder):
    return TRAINING_STATE.read(folder / STATE_FILE)["learner"]["agent"]


def same_arrays(first, second):
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(
            same_arrays(first[k], second[k]) for k in first
        )
    return np.array_equal(first, second)


def broken_and_unbroken(folder, spec, stops=(20, 30, 140, 300, 330, 480)):
    """Whether they end alike, and what the last resume said. Some stops cut an evaluation."""
    unbroken = Run(spec, folder=folder / "unbroken")
    curves = {}
    for index, stop_at in enumerate([*stops, None]):
        resume = folder / "broken" if index else None
        run = Run(spec, folder=folder / "broken", resume=resume, stop_at=stop_at)
        for name, points in run.repeatable_curves.items():
            curves.setdefault(name, {}).update(points)
    weights = [saved_agent(folder / name) for name in ("broken", "unbroken")]
    return same_arrays(
        *weights
    ) and curves == unbroken.repeatable_curves, run.trainer.inexact_reason
