"""A class of a script or a notebook, from `submit` to its policy."""

import json
import subprocess
import sys

import pytest

import rlyard
from processes import environment

MODULE = """
import gymnasium as gym


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward
"""
SCRIPT = """
import json, sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import rlyard
from doubling import Doubled

print("top level")
PAY = 1.0


class Till(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, bonus):
        self.pay = PAY + bonus + float(Path("tip.txt").read_text())

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.pay, True, False, {}


PAY = 100.0
env = {"entry_point": Till, "kwargs": {"bonus": 20}, "wrappers": [Doubled]}
job = rlyard.Client().submit(env=env, algorithm="a2c", total_steps=200, code="data").wait()
assert "torch" not in sys.modules
loaded = rlyard.load_policy(job.download_policy(), code=[Till, Doubled, "data"])
scores = [job.summary.last_eval_return, *job.policy().evaluate(1), *loaded.evaluate(1)]
print(json.dumps([job.id, list(map(float, scores)), job.policy().make_env().unwrapped.pay]))
"""


def test_a_scripts_class_trains_and_its_policy_is_evaluated(client, service, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "doubling.py").write_text(MODULE)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/tip.txt").write_text("3")
    variables = environment(service.home, RLYARD_URL=service.url)
    done = subprocess.run(
        [sys.executable, "train.py"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    job, scores, pay = json.loads(done.stdout.splitlines()[-1])
    assert (scores, pay) == ([246] * 3, 123)
    assert not any("top level" in line.text for line in client.job(job).logs())


@pytest.mark.parametrize("variables", [{}])
def test_a_study_takes_a_class_and_the_same_source_is_the_same_bundle(idle_client):
    class Local:
        def step(self, action): ...

    job = {"env": Local, "algorithm": "a2c"}
    sent = idle_client.submit_study(job=job, seeds=2).spec["job"]
    assert sent["env"]["entry_point"] == "submitted:Local"
    assert sent["bundle"] == idle_client.validate(job)["bundle"]
    assert job["env"] is Local
    with pytest.raises(rlyard.InvalidRequestError, match="Pass its folder as code="):
        idle_client.submit(job, bundle=sent["bundle"])
