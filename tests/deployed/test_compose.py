"""The compose file, as far as it can be tried without a Docker engine."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

import rlyard
from processes import Command, need_program, run_cli, toy_job
from rlyard_schemas.limits import Limits
from rlyard_store.settings import Settings
from servers import Redis, Seaweed, free_ports

ROOT = Path(__file__).parents[2]
SECRETS = {
    name: f"{name.lower()}-0123456789"
    for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "STORAGE_PASSWORD", "RLYARD_BOOTSTRAP_KEY")
}
WORKERS_SETTINGS = {"keep_deleted_days", "lease_seconds", "tags", *Limits.model_fields}


def compose(secrets):
    options = ["--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    command = [need_program("docker-compose"), *options]
    return subprocess.run(
        command, cwd=ROOT, env=secrets, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def services():
    result = compose(SECRETS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = compose({name: value for name, value in SECRETS.items() if name != missing})
    assert (result.returncode, missing in result.stderr) == (1, True)


def test_only_the_api_is_published(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    published = {(port["host_ip"], port["target"]) for port in services["api"]["ports"]}
    assert published == {("127.0.0.1", 8000), ("127.0.0.1", 50051)}


def test_jobs_share_no_network_with_seaweedfs_whose_grpc_port_checks_no_caller(services):
    its_own = services["objects"]["networks"].keys()
    beside_it = [name for name, each in services.items() if its_own & each["networks"].keys()]
    assert sorted(beside_it) == ["objects", "storage"]


def test_credentials_for_mlflow_and_sign_in_reach_the_api_and_no_worker():
    names = [
        "MLFLOW_TRACKING_TOKEN",
        "RLYARD_MLFLOW_S3_SECRET_ACCESS_KEY",
        "RLYARD_OIDC_CLIENT_SECRET",
    ]
    given = dict.fromkeys(names, "x")
    services = json.loads(compose(SECRETS | given).stdout)["services"]
    assert given.items() <= services["api"]["environment"].items()
    assert not given.keys() & services["worker"]["environment"].keys()


@pytest.mark.parametrize(
    ("service", "settings"),
    [
        (
            "api",
            Settings.model_fields.keys() - {"home", "database_url", "broker_url", "storage_url"},
        ),
        ("worker", WORKERS_SETTINGS),
        ("gpu-worker", WORKERS_SETTINGS),
    ],
)
def test_each_setting_reaches_the_processes_that_read_it(service, settings):
    given = {f"RLYARD_{name.upper()}": "7" for name in settings}
    variables = json.loads(compose(SECRETS | given).stdout)["services"][service]["environment"]
    assert {name: variables.get(name) for name in given} == given


def test_only_workers_have_an_image_with_torch(services):
    targets = {name: each["build"]["target"] for name, each in services.items() if "build" in each}
    light = dict.fromkeys(["admin", "api", "migrate"], "api")
    assert targets == light | {"worker": "cpu", "gpu-worker": "cuda"}


def test_the_cuda_image_is_built_as_the_cpu_image_is():
    """`make check-images` builds only the second."""
    text = (ROOT / "docker" / "Dockerfile").read_text()
    cpu, cuda = (
        re.search(rf"FROM (\S+) AS {target}\n.*?(RUN .*?USER \d+)", text, re.DOTALL).groups()
        for target in ("cpu", "cuda")
    )
    assert cpu == cuda


def test_the_images_requirements_are_the_projects():
    script = [sys.executable, ROOT / "docker" / "requirements.py"]
    options = ["--extras", "all", "--without", "torch", "onnx"]
    lines = subprocess.check_output([*script, *options], cwd=ROOT, text=True).splitlines()
    names = {Requirement(line).name for line in lines}
    assert {"onnxruntime", "ale-py", "psycopg"} <= names
    assert not {"torch", "onnx", "rlyard"} & names


def test_each_image_has_a_stage_that_ends_as_a_plain_user(services):
    builds = [service["build"] for service in services.values() if "build" in service]
    for build in builds:
        text = (Path(build["context"]) / build["dockerfile"]).read_text()
        stage = re.search(rf"AS {build['target']}\n(.*?)(\nFROM|\Z)", text, re.DOTALL)
        assert stage[1].strip().endswith("USER 10001")


def test_the_build_context_holds_every_package():
    admitted = (ROOT / "docker" / "Dockerfile.dockerignore").read_text().split()
    assert {f"!{path.parent.parent.name}" for path in ROOT.glob("*/rlyard*/py.typed")} <= set(
        admitted
    )


def test_its_commands_and_variables_train_a_job(services, postgres, home):
    """Only addresses and folders are changed: to loopback, and to temporary ones."""
    with ExitStack() as stack:
        redis = Redis(services["redis"]["command"][1:], SECRETS["REDIS_PASSWORD"])
        s3 = Seaweed(services["objects"]["command"], *services["objects"]["environment"].values())
        stack.enter_context(redis)
        stack.enter_context(s3)
        moves = {
            "postgres:5432/rlyard": postgres.new_database().partition("@")[2],
            "redis:6379": f"127.0.0.1:{redis.port}",
            "objects:8333": f"127.0.0.1:{s3.port}",
            "storage:8333": f"127.0.0.1:{(forwarded := free_ports(1))}",
            "LISTEN:8333": f"LISTEN:{forwarded}",
            "127.0.0.1:8333": f"127.0.0.1:{s3.port}",
            "0.0.0.0": "127.0.0.1",
            "8000": str(first_port := free_ports(2)),
            "50051": str(first_port + 1),
        }

        def moved(text):
            return re.sub("|".join(map(re.escape, moves)), lambda found: moves[found[0]], text)

        def launch(start, name):
            variables = {k: moved(v) for k, v in services[name]["environment"].items() if v}
            return start(home, *map(moved, services[name]["command"]), **variables)

        socat = [need_program("socat"), *map(moved, services["storage"]["command"])]
        stack.callback(stack.enter_context(subprocess.Popen(socat)).kill)
        assert launch(run_cli, "migrate").returncode == 0
        api = stack.enter_context(launch(Command, "api"))
        api.wait_for_output(f"gRPC is at 127.0.0.1:{first_port + 1}")
        url = api.url
        stack.enter_context(launch(Command, "worker"))

        subprocess.run(
            [sys.executable, *map(moved, services["api"]["healthcheck"]["test"][2:])], check=True
        )
        assert httpx.get(
            moved(services["objects"]["healthcheck"]["test"][-1]), trust_env=False
        ).is_success
        assert (
            httpx.get(f"http://127.0.0.1:{s3.port}/rlyard/ready", trust_env=False).status_code
            == 403
        )
        with pytest.raises(rlyard.AccessError):
            rlyard.Client(url).submit(toy_job())
        job = rlyard.Client(url, api_key=SECRETS["RLYARD_BOOTSTRAP_KEY"]).submit(toy_job()).wait()
        assert rlyard.load_policy(job.download_policy(home.parent)).action_space.n == 2
        assert "Missing or damaged: none" in launch(run_cli, "admin").stderr
        assert not home.exists()
