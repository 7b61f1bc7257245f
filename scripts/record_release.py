"""Record this version in releases/, as interfaces and data that tests hold later versions to.

To try it out, name another folder: `PYTHONPATH=tests/support python record_release.py /tmp/trial`.
A record is never edited, so no recorded answer may change as time passes.
"""

import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import sqlalchemy as sa

import interface
import rlyard
from fake_peers import Peer
from processes import need_program, run_cli, serve, wait_for, wait_until_training
from rlyard_api.rest.app import describe_routes
from rlyard_migrations import upgrade
from rlyard_store.backups.rows import LOCAL_TABLES
from rlyard_store.database import Database
from servers import Postgres

ROOT = Path(__file__).parents[1]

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
OWN_NETWORK = {"hidden": [8], "entry_point": "encoder:Brightness"}
ENCODER = """from torch import nn


class Brightness(nn.Linear):
    def __init__(self, observation_space):
        super().__init__(1, 2)

    def forward(self, images):
        return super().forward(images.flatten(1).mean(1, keepdim=True))
"""
# Between them, they have every kind of part that a checkpoint or a policy can hold.
JOBS = {
    "a2c": {"algorithm": "a2c", "env": "CartPole-v1"},
    "a3c": {"algorithm": "a3c", "env": "Pendulum-v1", "network": GRU | {"recurrent": "lstm"}},
    "ppo": {"algorithm": {"name": "ppo", "rollout_steps": 4}, "env": "CartPole-v1"},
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
        "evaluation": SMALL["evaluation"] | {"video": True},
    },
    "agents": {"algorithm": "a2c", "env": {"id": "own:Relay", "max_episode_steps": 2}},
    "frames": {
        "algorithm": SAC,
        "env": {"id": "own:Lamp", "frame_stack": 2},
        "network": OWN_NETWORK,
    },
    "mujoco": {
        "algorithm": "a2c",
        "env": {"id": "InvertedPendulum-v5", "num_envs": 2, "info_metrics": ["reward_survive"]},
    },
}
# Whether the actions that each is asked for over HTTP are deterministic. Each stores an ONNX file.
SERVED = {"a2c": True, "a3c": True, "masks": True, "sac": False}
SEARCH = {"search": {"algorithm.gamma": [0.9, 0.99]}, "seeds": 1, "confirmation_seeds": 2}


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=1, default=lambda x: np.asarray(x).tolist()) + "\n")


def train(client: rlyard.Client, code: Path) -> dict[str, rlyard.Job]:
    return {
        name: client.submit(
            SMALL | job, name=name, code=code if "own:" in str(job) else None
        ).wait()
        for name, job in JOBS.items()
    }


def leave_jobs_in_every_state(client: rlyard.Client, origin: rlyard.Job) -> None:
    cartpole = SMALL | JOBS["a2c"]
    endless = cartpole | {"total_steps": 10**9, "metrics": {"every_steps": 10**4}}
    wait_until_training(client.submit(endless, name="paused")).pause().wait()
    client.submit(cartpole, name="failed", env="Missing-v0").wait(check=False)
    client.submit(cartpole, name="cancelled", resources={"device": "cuda"}).cancel()
    waiting = {"resources": {"device": "cuda"}, "start_from": {"job": origin.id}}
    client.submit(cartpole | waiting, name="queued", idempotency_key="once")
    client.submit(cartpole, name="tagged", resources={"tags": ["elsewhere"]})


def fill_a_project(client: rlyard.Client, code: Path, receiver: Peer) -> list[str]:
    """With limits, a key, a bundle and a webhook that has had a message. Returns its routes."""
    client.projects.set("team", weight=3, max_running_jobs=2, max_priority=5, keep_days=100_000)
    hook = client.webhooks.create(receiver.url, project="team", events=["job.succeeded"])
    scopes = ["read", "write", "code"]
    key = client.keys.create("team", scopes=scopes, project="team", expires_at="36000d")
    with rlyard.Client(client.url, api_key=key.key) as team:
        team.submit(SMALL | JOBS["a2c"], name="Équipe", code=code).wait()
    client.keys.revoke(key.id)
    wait_for(lambda: list(client.webhooks.deliveries(hook.id, state="delivered")))
    return [f"/v1/webhooks/{hook.id}/deliveries", "/v1/projects/team"]


def run_a_study(client: rlyard.Client) -> list[str]:
    unseeded = {key: value for key, value in SMALL.items() if key != "seed"}
    study = client.submit_study(SEARCH, job=unseeded | JOBS["a2c"]).wait()
    return [f"/v1/studies/{study.id}{part}" for part in ("", "/trials", "/curve")]


def ship_a_policy(client: rlyard.Client, job: rlyard.Job) -> list[str]:
    """Publish it, evaluate it, and give it an alias."""
    version = client.policies.publish("shipped", job)
    played = client.evaluate(policies={"new": "shipped@1", "chance": "random"}, episodes=2).wait()
    client.policies.promote("shipped", "production", version, evaluation=played)
    parts = ("@production", "/versions", "/aliases", "/history")
    return [f"/v1/evaluations/{played.id}", *(f"/v1/policies/shipped{part}" for part in parts)]


def record_policy(job: rlyard.Job, target: Path, code: Path) -> dict:
    path = job.download_policy(target / "policies" / f"{job.name}.safetensors")
    policy, steps, state = rlyard.load_policy(path, code=code), [], None
    policy.observation_space.seed(0)
    for _ in range(4):
        asked = {"observation": policy.observation_space.sample()}
        asked |= {"action_masks": [1, 1, 0, 1]} if job.name == "masks" else {}
        action, state = policy.predict(**asked, state=state)
        steps.append({"asked": asked, "action": action, "state": state})
    if job.name in SERVED:
        masks = asked.get("action_masks")
        job.act(asked["observation"], action_masks=masks, deterministic=SERVED[job.name])
    return {
        "job": job.id,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "steps": steps,
        "returns": policy.evaluate(),
        "returns_of_seed_7": policy.evaluate(3, seed=7),
        "served": SERVED.get(job.name),
    }


def record_home(target: Path, home: Path, database_url: str) -> None:
    """Use the service, and note what it answers about all that it has stored."""
    code = home.with_name("code")
    code.mkdir()
    shutil.copy(ROOT / "tests/support/feature_envs.py", code / "own.py")
    (code / "encoder.py").write_text(ENCODER)
    shutil.make_archive(str(target / "code"), "zip", code)
    variables = {"RLYARD_WEBHOOK_ALLOW": "127.0.0.1", "RLYARD_DATABASE_URL": database_url}
    variables["CUDA_VISIBLE_DEVICES"] = ""  # So that a job that needs a GPU stays queued.
    with serve(home, **variables) as service, Peer() as receiver:
        key = service.client().keys.create("first", scopes=["read", "write", "code", "admin"]).key
        client = rlyard.Client(service.url, api_key=key)
        jobs = train(client, code)
        policies = {name: record_policy(job, target, code) for name, job in jobs.items()}
        leave_jobs_in_every_state(client, jobs["a2c"])
        routes = ["/v1/jobs", "/v1/studies", "/v1/webhooks", "/v1/keys", "/v1/projects"]
        # By project, since a restore adds an entry that belongs to none.
        routes += [f"/v1/audit?project={name}" for name in ("default", "team")]
        routes += fill_a_project(client, code, receiver) + run_a_study(client)
        routes += ship_a_policy(client, jobs["a2c"])
        parts = ("/metrics?max_points=4", "/logs", "/events", "/checkpoints", "/videos")
        routes += [f"/v1/jobs/{j.id}{x}" for j in client.jobs() if not j.study_id for x in parts]
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as http:
            answers = {route: http.get(route).raise_for_status().json() for route in routes}
        service.press_ctrl_c()
        service.process.wait()
    require_rows_in_every_table(database_url)
    record_backup(target, home, database_url)
    (target / "home.json").write_text(json.dumps({"key": key, "answers": answers}) + "\n")
    write_json(target / "policies.json", policies)


def record_backup(target: Path, home: Path, database_url: str) -> None:
    made = run_cli(home, "backup", target / "backup.tar", RLYARD_DATABASE_URL=database_url)
    if made.returncode:
        sys.exit(made.stderr)


def require_rows_in_every_table(database_url: str) -> None:
    with closing(Database(database_url)) as database, database.read() as connection:
        for name in set(sa.inspect(connection).get_table_names()) - LOCAL_TABLES:
            if not connection.scalar(sa.select(sa.func.count()).select_from(sa.table(name))):
                sys.exit(f"Nothing that this script does leaves a row in {name}. Add something.")


def record_sqlite(target: Path, home: Path) -> None:
    record_home(target, home, f"sqlite:///{home}/rlyard.db")
    for database in home.glob("*.db"):
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("VACUUM")


def record_postgresql(target: Path, home: Path) -> None:
    with Postgres() as server:
        url = server.new_database()
        with closing(Database(url)) as database:
            upgrade(database)
        record_home(target, home, url)
        pg_dump = Path(need_program("postgres")).resolve().with_name("pg_dump")
        dump = subprocess.check_output([pg_dump, "--no-owner", "--inserts", url], text=True)
    (home / "postgresql.sql").write_text(
        re.sub(r"(?m)^\\(un)?restrict .*", "", dump)
    )  # psql's own.


def record_release(release: Path) -> None:
    write_json(release / "openapi.json", describe_routes().openapi())
    write_json(release / "interface.json", interface.describe())
    shutil.copy(ROOT / "api/rlyard_api/rpc/v1/training.proto", release)
    for name, record in (("sqlite", record_sqlite), ("postgresql", record_postgresql)):
        (release / name / "policies").mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            record(release / name, Path(scratch, "home"))
            for reserve in Path(scratch).rglob("*-reserve"):  # Random bytes, which are made again.
                reserve.unlink()
            shutil.make_archive(str(release / name / "home"), "zip", Path(scratch, "home"))


kept = Path(sys.argv[1]).absolute() if sys.argv[1:] else ROOT / "releases" / rlyard.__version__
if kept.exists():
    sys.exit(f"{kept.name} is recorded already. Raise the version in pyproject.toml first.")
with tempfile.TemporaryDirectory() as draft:  # So that a failed run leaves no part of a record.
    record_release(Path(draft))
    shutil.copytree(draft, kept)
