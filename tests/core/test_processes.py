"""Environments, learners and the renderer in processes of their own."""

import ctypes
import ipaddress
import multiprocessing
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import psutil
import pytest
import torch

from rlyard_core import Observer, Trainer, TrainingError, load_policy
from rlyard_core.algorithms.sac.learner import SAC
from rlyard_core.runtime.peers import Group, Peers
from rlyard_core.training.preparation import prepare
from rlyard_core.user_code import UserCode
from rlyard_core.window import Window
from rlyard_schemas.spec.validation import check_spec
from toy_envs import Constant
from training import Run, broken_and_unbroken, quick, same_arrays, saved_agent

NORMALISED = {"normalize_observations": True, "normalize_rewards": True, "max_episode_steps": 23}
TWO = {"learners": 2}


def test_slow_environments_get_processes_and_train_alike(tmp_path):
    def train(cpus, delay):
        env = {"id": "Troubled", "num_envs": 3, "kwargs": {"delay": delay}, **NORMALISED}
        run = Run(quick("a2c", env, total_steps=96, resources={"cpus": cpus}), folder=tmp_path)
        return (
            run.trainer.resolved["env"]["processes"],
            saved_agent(tmp_path),
            run.repeatable_curves,
        )

    (shared, *slow), (alone, *plain) = train(cpus=2, delay=0.002), train(cpus=1, delay=0.002)
    assert (shared, alone) == (2, 1)
    torch.testing.assert_close(slow, plain)
    assert (
        Trainer(quick("a2c", "Constant", resources={"cpus": 2})).resolved["env"]["processes"] == 1
    )
    assert not multiprocessing.active_children()


def test_environments_in_processes_resume_exactly(tmp_path):
    spec = quick(
        "a2c", {"id": "Saveable", "num_envs": 3, "processes": 2, **NORMALISED}, total_steps=240
    )
    assert broken_and_unbroken(tmp_path, spec, [100]) == (True, None)


def test_a_crash_in_an_environments_process_is_named():
    env = {
        "id": "Troubled",
        "num_envs": 2,
        "processes": 2,
        "kwargs": {"trouble": "segfault", "at": 20},
    }
    with pytest.raises(
        TrainingError,
        match=r"environment 0 crashed with SIGSEGV.*max_restarts. The job was at step 32",
    ):
        Run(quick("a2c", env))


def test_two_learners_equal_one_on_the_joined_batch(tmp_path):
    algorithm = {
        "name": "a2c",
        "normalize_advantage": True,
        "normalize_returns": True,
        "optimizer": "rmsprop_tf",
    }
    spec = quick(algorithm, {"id": "Pendulum-v1", "num_envs": 4, **NORMALISED}, total_steps=320)
    one, two = (
        Run(spec, folder=tmp_path / "1"),
        Run(spec | {"resources": TWO}, folder=tmp_path / "2"),
    )
    torch.testing.assert_close(
        saved_agent(tmp_path / "2"), saved_agent(tmp_path / "1"), rtol=1e-4, atol=1e-6
    )
    for name in ("train/episode_return", "loss/value", "gradient/actor_norm"):
        assert two.curves[name] == pytest.approx(one.curves[name], rel=1e-4)


def test_two_learners_share_out_the_critics_batches(tmp_path):
    algorithm = {"name": "a2c", "rollout_steps": 8, "critic_batch_size": 8}
    spec = quick(algorithm, {"id": "Pendulum-v1", "num_envs": 4}, total_steps=64, resources=TWO)
    Run(spec, folder=tmp_path)
    assert saved_agent(tmp_path)["optimizers"]["critic"]["steps"] == [64 / 8]


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
def test_two_sac_learners_equal_one_on_the_joined_batch(tmp_path, env):
    """Each would draw from a replay of its own, so here they are dealt shares of the same rows."""
    algorithm = {"name": "sac", "optimizer": "rmsprop_tf", "learning_rate": 0.1, "batch_size": 16}
    setup, *_ = prepare(check_spec(quick(algorithm, {"id": env, "num_envs": 2})), UserCode())

    def learn(peers):
        with closing(SAC(replace(setup, peers=peers, window=Window()))) as learner:
            share = peers.share(16)
            for batch, drawn in zip(batches, noises, strict=True):
                ours = batch._make(x[share] if isinstance(x, np.ndarray) else x for x in batch)
                learner._sampler.sample = lambda *_, ours=ours: (ours, 16 // peers.size)
                learner._networks.actor.head.noise = lambda *_, x=drawn[:, share]: x.copy()
                learner._learn()
            return learner.arrays()

    with closing(SAC(setup)) as dealer:
        rng = np.random.default_rng(0)
        batches = [dealer._sampler.example(rng, None) for _ in range(5)]
        noises = [dealer._networks.actor.head.noise(rng, 2, 16) for _ in batches]
    with ThreadPoolExecutor(2) as pool:
        ranks = pool.map(lambda n: learn(Group(tmp_path / "meeting", n, 2)), (0, 1))
    alone = learn(Peers())
    torch.testing.assert_close(list(ranks), [alone, alone], rtol=1e-4, atol=1e-6)
    assert not same_arrays(alone, dealer.arrays())


@pytest.mark.slow
def test_sac_learners_learn_and_resume_exactly(tmp_path):
    algorithm = {"name": "sac", "batch_size": 32, "learning_rate": 0.01, "learning_starts": 50}
    env = {"entry_point": "feature_envs:Recall", "kwargs": {"length": 1, "continuous": True}}
    spec = quick(algorithm, env, total_steps=300, resources=TWO, evaluation={"episodes": 20})
    assert broken_and_unbroken(tmp_path, spec, [150]) == (True, None)
    assert min(load_policy(tmp_path / "broken/policy.safetensors", code=True).evaluate()) > 0.7


def test_learners_listen_on_loopback_alone(tmp_path, monkeypatch):
    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "the user's")
    before = listening()
    with closing(Group(tmp_path / "meeting", 0, 1)):
        [address] = listening() - before
    assert ipaddress.ip_address(address.ip).is_loopback
    assert os.environ["GLOO_SOCKET_IFNAME"] == "the user's"


def test_nccl_ends_before_the_file_that_it_reads_goes(monkeypatch):
    events, places = [], []

    class Nccl:
        def abort(self):
            events.append(("aborted", places[0].exists()))

        def __del__(self):
            events.append(("destroyed", places[0].exists()))

    def with_nccl(place, rank, size, device):
        places.append(place)
        return Group(place, rank, size, "cuda")

    monkeypatch.setattr(torch.distributed, "ProcessGroupNCCL", lambda *_: Nccl(), raising=False)
    monkeypatch.setattr("rlyard_core.training.data_parallel.Group", with_nccl)
    Trainer(quick("a2c", "Constant", resources=TWO)).close()
    assert events == [("aborted", True), ("destroyed", True)]
    assert not places[0].parent.exists()


def test_a_dead_learner_does_not_hang_the_job():
    class Killer(Observer):
        def on_progress(self):
            for child in multiprocessing.active_children():
                psutil.Process(child.pid).kill()

    with (
        Trainer(quick("a2c", "Constant", total_steps=10**9, resources=TWO)) as trainer,
        pytest.raises(TrainingError, match="Learner 1 was killed by SIGKILL"),
    ):
        trainer.train(Killer())


def test_an_evaluation_is_filmed(tmp_path):
    env = {"entry_point": "feature_envs:Lamp", "kwargs": {"layout": "hidden", "length": 5}}
    run = Run(quick("a2c", env, total_steps=128, evaluation={"video": True, "every_steps": 64}))
    assert list(run.videos) == [64, 128]
    (tmp_path / "video.mp4").write_bytes(run.videos[128])
    header, *frames = imageio_ffmpeg.read_frames(tmp_path / "video.mp4")
    assert (header["size"], header["codec"], len(frames)) == ((8, 6), "h264", 5)


def test_a_renderer_that_crashes_does_not_fail_training(caplog):
    class Fragile(Constant):
        def __init__(self, render_mode=None):
            super().__init__()

        def render(self):
            ctypes.string_at(0)

    run = Run(
        quick("a2c", {}, total_steps=128, evaluation={"video": True, "every_steps": 64}),
        env_factory=Fragile,
    )
    assert (run.finished, run.videos) == (True, {})
    assert caplog.text.count("without videos. The renderer crashed with SIGSEGV") == 1


def test_an_environment_in_a_process_can_end_its_own_simulator():
    class Launching(Constant):
        def reset(self, **options):
            simulator = subprocess.Popen(["sleep", "60"])
            simulator.terminate()
            assert simulator.wait() == -signal.SIGTERM
            return super().reset(**options)

    assert Run(
        quick("a2c", {"num_envs": 2, "processes": 2}, total_steps=1), env_factory=Launching
    ).finished


GRU = {"recurrent": "gru", "memory_size": 8}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kwargs", "steps"),
    [("Lamp", {"length": 2}, 3000), ("Doors", {}, 3000), ("Relay", {}, 1500)],
)
def test_a3c_has_a_memory_with_pixels_masks_and_agents(name, kwargs, steps):
    algorithm = {"name": "a3c", "actors": 1, "optimizer": "adam", "rollout_steps": 4, "gamma": 0.5}
    algorithm["learning_rate"] = 0.002 if name == "Lamp" else 0.01
    env = {"entry_point": f"feature_envs:{name}", "kwargs": kwargs, "num_envs": 8}
    run = Run(quick(algorithm, env, network=GRU, total_steps=steps, evaluation={"episodes": 32}))
    assert run.last("eval/return_mean") > 0.9


@pytest.mark.slow
def test_learners_with_pixels_and_a_memory_resume_exactly(tmp_path):
    algorithm = {"name": "sac", "batch_size": 8, "sequence_steps": 2, "burn_in_steps": 2}
    algorithm["train_every"] = 3
    env = {"entry_point": "feature_envs:Lamp", "kwargs": {"length": 3}, "frame_stack": 2}
    spec = quick(algorithm, env, network=GRU, total_steps=60, resources=TWO)
    assert broken_and_unbroken(tmp_path, spec, [31]) == (True, None)
