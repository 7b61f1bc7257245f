"""The trainers' features through the service: each job is extended, exported and asked to act."""

import shutil

import numpy as np
import pytest

import feature_envs
import rlyard
from training import Run

GRU = {"recurrent": "gru", "memory_size": 4}
SAC = {"name": "sac", "batch_size": 8, "train_every": 4, "learning_starts": 32, "sequence_steps": 2}
JOBS = {
    "pixels, memory, bf16": {
        "algorithm": {"name": "a2c", "rollout_steps": 4},
        "env": {"id": "featured:Lamp", "kwargs": {"length": 3}, "frame_stack": 2},
        "network": GRU,
        "resources": {"precision": "bf16"},
    },
    "discrete sac, masks, learners": {
        "algorithm": SAC,
        "env": "featured:Doors",
        "resources": {"learners": 2},
    },
    "agents, layer norm": {
        "algorithm": SAC,
        "env": "featured:Relay",
        "network": {"layer_norm": True},
    },
    "ppo, agents, memory": {
        "algorithm": {"name": "ppo", "rollout_steps": 4, "batch_size": 8, "epochs": 2},
        "env": {"id": "featured:Relay", "num_envs": 2},
        "network": GRU,
    },
    "sde": {"algorithm": SAC | {"sde": True}, "env": "Pendulum-v1"},
}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_resumes_as_the_library_trains_and_acts_as_its_policy(client, tmp_path, name):
    (code := tmp_path / "code").mkdir()
    shutil.copy(feature_envs.__file__, code / "featured.py")
    evaluation = {"every_steps": 64, "episodes": 1}
    job = client.submit(JOBS[name], code=code, seed=0, total_steps=64, evaluation=evaluation).wait()
    assert job.resume(192).wait().resumed_exactly

    path = job.download_policy(tmp_path, checkpoint="latest")
    Run(job.resolved, code=code).policy.save(tmp_path / "unbroken")
    assert path.read_bytes() == (tmp_path / "unbroken").read_bytes()

    policy = rlyard.load_policy(path)
    policy.observation_space.seed(0)
    shown = [policy.observation_space.sample() for _ in range(4)]
    masks = np.eye(4, dtype=bool) if "masks" in name else None
    served = job.act(shown, action_masks=masks, checkpoint="latest")
    assert np.allclose(served.actions, policy.predict(shown, action_masks=masks)[0], atol=1e-4)
