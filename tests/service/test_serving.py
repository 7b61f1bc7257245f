"""From a job with its own environment and network to ONNX, actions and videos, on a real worker."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import rlyard
from commands import output_of
from folders import make_folder
from processes import endless_job, run_cli, toy_job, wait_until_training

CODE = """
import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete


class Shop(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
    observation_space = Dict(stock=Box(0, 9, (2,)), day=Discrete(7, start=1))
    action_space = Dict(order=Box(0, 5, (2,)), sale=Discrete(3))

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = 1
        return self.observe(), {}

    def step(self, action):
        self.day += 1
        return self.observe(), float(action["order"][0]), self.day == 7, False, {}

    def observe(self):
        return {"stock": self.np_random.uniform(0, 9, 2).astype(np.float32), "day": self.day}

    def render(self):
        return np.full((16, 16, 3), 30 * self.day, np.uint8)


class Encoder(torch.nn.Module):
    def __init__(self, observation_space):
        super().__init__()
        self.layer = torch.nn.Linear(2, 4)

    def forward(self, observation):
        if torch.compiler.is_exporting() and open("mood").read() == "stubborn":
            raise RuntimeError("this network will not be exported")
        return self.layer(observation["stock"])
"""
SHOP = toy_job(total_steps=80) | {"env": {"entry_point": "shop:Shop", "num_envs": 1}}
OWN_NETWORK = {"hidden": [8], "entry_point": "shop:Encoder"}


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path / "shop", {"shop.py": CODE, "mood": "willing"})


def test_a_busy_worker_exports_a_network_from_its_bundle_and_act_equals_predict(client, folder):
    job = client.submit(SHOP, network=OWN_NETWORK, code=folder).wait()
    busy = [wait_until_training(client.submit(endless_job())) for _ in range(2)]
    stock, day = np.float32([[1, 2], [9, 0], [4, 4]]), np.array([1, 7, 3])

    answer = job.act([{"stock": s, "day": d} for s, d in zip(stock, day, strict=True)])

    assert [each.refresh().state for each in busy] == ["running"] * 2
    policy = rlyard.load_policy(job.download_policy(folder.parent), code=folder)
    expected, _ = policy.predict({"stock": stock, "day": day})
    assert [action["sale"] for action in answer.actions] == expected["sale"].tolist()
    orders = [action["order"] for action in answer.actions]
    np.testing.assert_allclose(orders, expected["order"], rtol=1e-5)
    assert answer.checkpoint_id == job.checkpoints()[-1].id


def test_a_checkpoint_and_its_file_are_published_served_and_trained_on(client, folder, tmp_path):
    job = client.submit(SHOP, network=OWN_NETWORK, code=folder).wait()
    file = job.download_policy(tmp_path)
    first = client.policies.publish("shop", job)
    with pytest.raises(rlyard.InvalidRequestError, match="goes in the parameter bundle"):
        client.policies.upload("shop", file)
    (tmp_path / "altered").write_bytes(file.read_bytes().replace(b"head.", b"lost."))
    with pytest.raises(rlyard.InvalidRequestError, match="cannot be loaded: It is damaged"):
        client.policies.upload("shop", tmp_path / "altered", code=folder)
    second = client.policies.upload("shop", file, code=folder)
    job.delete()

    assert (second.version, second.sha256, second.spaces) == (2, first.sha256, first.spaces)
    assert first.spaces.observation["spaces"]["day"]["high"] == 7
    observation = {"stock": np.float32([1, 2]), "day": 3}
    expected, _ = client.policies.load("shop@1").predict(observation)
    for reference in ("shop@1", "shop@2"):
        order = client.policies.act(reference, observation).actions["order"]
        np.testing.assert_allclose(order, expected["order"], rtol=1e-5)
        tuned = client.submit(SHOP, network=OWN_NETWORK, start_from=reference).wait()
        assert tuned.resolved["start_from"] == {"policy": reference}
    sampled = client.policies.act("shop", [observation] * 200, deterministic=False).actions
    assert {action["sale"] for action in sampled} == {0, 1, 2}


def test_an_export_that_fails_says_why(client, folder):
    (folder / "mood").write_text("stubborn")
    job = client.submit(SHOP, network=OWN_NETWORK, code=folder).wait()
    with pytest.raises(rlyard.ConflictError, match="this network will not be exported"):
        job.download_policy(folder / "policy.onnx")
    published = client.policies.publish("stubborn", job)
    assert "this network will not be exported" in published.unservable_reason


def test_act_samples_on_request_and_videos_are_listed_and_saved(client, service, folder, tmp_path):
    evaluation = {"every_steps": 40, "episodes": 1, "video": True}
    job = client.submit(SHOP, evaluation=evaluation, code=folder).wait()

    sampled = job.act([{"stock": [1, 2], "day": 1}] * 200, deterministic=False).actions
    assert {action["sale"] for action in sampled} == {0, 1, 2}
    assert all(0 <= amount <= 5 for action in sampled for amount in action["order"])

    listed = json.loads(output_of("videos", job.id, "-o", tmp_path, "--json", url=service.url))
    assert [video["step"] for video in listed["videos"]] == [40, 80]
    assert [Path(file).read_bytes()[4:8] for file in listed["files"]] == [b"ftyp"] * 2


@pytest.fixture
def cli(home, folder):
    """Runs a command with no service running."""

    def run(*arguments, spec=None):
        result = run_cli(home, *arguments, "--json", cwd=folder, stdin=json.dumps(spec))
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture
def open_onnx(monkeypatch):
    monkeypatch.setitem(os.environ, "ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime.InferenceSession


def order_from(session):
    feed = {"observation.stock": np.float32([[1, 2]]), "observation.day": np.array([1])}
    return session.run(["action.order"], feed)[0].tolist()


def test_commands_export_with_no_service_running(home, folder, cli, open_onnx):
    spec = SHOP | {"checkpoints": {"every_steps": 40}}
    job = cli("run", "-", "--code", ".", "--output", "../policy.onnx", spec=spec)
    [first] = {path.parent.name for path in home.rglob("policy.safetensors")} - {
        path.parent.name for path in home.rglob("*.onnx")
    }
    other = cli("download", job["id"], "--format", "onnx", "--checkpoint", first)

    assert Path(other["policy"]) == folder / f"{job['id']}.onnx"
    assert order_from(open_onnx(job["policy"])) != order_from(open_onnx(other["policy"]))


def test_commands_publish_with_no_service_running(cli, open_onnx):
    job = cli("run", "-", "--code", ".", "--output", "../policy.safetensors", spec=SHOP)
    for source in (job["id"], "../policy.safetensors"):
        published = cli("policies", "publish", "shop", source)
    named = open_onnx(cli("policies", "download", "shop", "-o", "n.onnx")["policy"])

    provenance = json.loads(named.get_modelmeta().custom_metadata_map["rlyard.provenance"])
    assert published["version"] == provenance["version"] == 2
    action, _ = rlyard.load_policy(job["policy"]).predict({"stock": [1, 2], "day": 1})
    assert order_from(named) == [pytest.approx(action["order"], abs=1e-5)]
