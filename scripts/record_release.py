"""Record this version in releases/, as interfaces and data that tests hold later versions to."""

import hashlib
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np

import interface
import rlyard
from processes import serve
from rlyard_api.rest.app import describe_routes

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "releases" / rlyard.__version__

SMALL = {
    "seed": 0,
    "total_steps": 256,
    "network": {"hidden": [8]},
    "evaluation": {"every_steps": 10**6, "episodes": 2},
    "checkpoints": {"keep": 1},
    "labels": {"kept": "for ever"},
}
GRU = {"hidden": [8], "recurrent": "gru", "memory_size": 4}
SAC = {"name": "sac", "batch_size": 8, "train_every": 8}
# Between them, they have every kind of part that a checkpoint or a policy can hold.
JOBS = {
    "a2c": {"algorithm": "a2c", "env": "CartPole-v1"},
    "a3c": {"algorithm": "a3c", "env": "Pendulum-v1", "network": GRU | {"recurrent": "lstm"}},
    "sac": {"algorithm": SAC, "env": "Pendulum-v1", "total_steps": 4200},
    "learners": {
        "algorithm": SAC | {"sde": True},
        "env": "Pendulum-v1",
        "network": {"hidden": [8], "layer_norm": True},
        "resources": {"learners": 2},
    },
    "masks": {"algorithm": SAC, "env": "own:Doors", "network": GRU},
    "pixels": {
        "algorithm": "a2c",
        "env": {"id": "own:Lamp", "kwargs": {"layout": "dict", "sides": [2, 2]}},
    },
    "agents": {"algorithm": "a2c", "env": "own:Relay"},
}
SEARCH = {"search": {"algorithm.gamma": [0.9, 0.99]}, "seeds": 1, "confirmation_seeds": 2}


def write_json(name: str, content: object) -> None:
    (RELEASE / name).write_text(json.dumps(content, indent=1) + "\n")


def fill(client: rlyard.Client, code: Path) -> list[str]:
    """Returns the routes that show what it has stored."""
    hook = client.webhooks.create("http://127.0.0.1/", project="has-no-jobs")
    routes = ["/v1/jobs", "/v1/studies", "/v1/webhooks", f"/v1/webhooks/{hook.id}/deliveries"]
    for name, job in JOBS.items():
        own = code if "own:" in str(job["env"]) else None
        client.submit(SMALL | job, name=name, code=own).wait()
    unseeded = {key: value for key, value in SMALL.items() if key != "seed"}
    study = client.submit_study(SEARCH, job=unseeded | JOBS["a2c"]).wait()
    routes += [f"/v1/studies/{study.id}{part}" for part in ("", "/trials", "/curve")]
    for job in client.jobs():
        parts = ("", "/metrics", "/logs", "/events", "/checkpoints") if job.name in JOBS else ("",)
        routes += [f"/v1/jobs/{job.id}{part}" for part in parts]
    return routes


def record_policy(job: rlyard.Job) -> dict:
    path = job.download_policy(RELEASE / "policies" / f"{job.name}.safetensors")
    policy, steps, state = rlyard.load_policy(path), [], None
    policy.observation_space.seed(0)
    for _ in range(4):
        asked = {"observation": policy.observation_space.sample()}
        asked |= {"action_masks": [1, 1, 0, 1]} if job.name == "masks" else {}
        action, state = policy.predict(**asked, state=state)
        steps.append({"asked": asked, "action": action, "state": state})
    return {
        "job": job.id,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "steps": json.loads(json.dumps(steps, default=lambda value: np.asarray(value).tolist())),
    }


def record_home(folder: Path) -> None:
    home, code = folder / "home", folder / "code"
    code.mkdir()
    shutil.copy(ROOT / "tests/support/feature_envs.py", code / "own.py")
    with serve(home, RLYARD_WEBHOOK_ALLOW="127.0.0.1") as service:
        key = service.client().keys.create("first", scopes=["read", "write", "code", "admin"]).key
        client = rlyard.Client(service.url, api_key=key)
        routes = fill(client, code)
        policies = {job.name: record_policy(job) for job in client.jobs() if job.name in JOBS}
        client.job(policies["a2c"]["job"]).download_policy(folder, format="onnx")  # Now stored.
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as http:
            answers = {route: http.get(route).raise_for_status().json() for route in routes}
        service.press_ctrl_c()
        service.process.wait()
    write_json("home.json", {"key": key, "answers": answers})
    write_json("policies.json", policies)
    for database in home.glob("*.db"):
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("VACUUM")
    shutil.make_archive(str(RELEASE / "home"), "zip", home)


if RELEASE.exists():
    sys.exit(f"{RELEASE.name} is recorded already. Raise the version in pyproject.toml first.")
RELEASE.mkdir(parents=True)
write_json("openapi.json", describe_routes().openapi())
write_json("interface.json", interface.describe())
shutil.copy(ROOT / "api/rlyard_api/rpc/v1/training.proto", RELEASE)
with tempfile.TemporaryDirectory() as scratch:
    record_home(Path(scratch))
