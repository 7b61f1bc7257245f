"""Real workers and commands give a job its variables and secrets, and keep the secrets hidden."""

import json
import shutil
import sys

import psutil
import pytest

from folders import make_folder
from processes import Command, run_cli, serve, toy_job, wait_for
from rlyard import ApiError

pytestmark = pytest.mark.slow

TOKEN, LICENSE = "tok-5ecret-value", "SERVER host-5ecret\nKEY key-5ecret"
VALUES = {"TOKEN": TOKEN, "LICENSE": LICENSE, "OTHER": "other-5ecret"}
CODE = """
import ctypes, json, os, sys, time
import torch
from toy_envs import Constant

class Simulator(Constant):
    def __init__(self, fails=False):
        super().__init__(terminate_at=10)
        print("sees", json.dumps(sorted(os.environ.keys() & {"TOKEN", "LICENSE", "OTHER"})))
        if "SOLVER" in os.environ:
            import vendored
            ctypes.CDLL(os.environ["SOLVER"])
            print("has", vendored.NAME, os.environ["FAST"], os.environ["OMP_NUM_THREADS"])
        if token := os.environ.get("TOKEN"):
            print("token", token[:9], end="", flush=True)
            time.sleep(0.05)
            print(token[9:])
            print(os.environ.get("LICENSE"), file=sys.stderr)
        self.fails = fails

    def step(self, action):
        if self.fails:
            raise RuntimeError(f"refused {os.environ['TOKEN']} with {os.environ['LICENSE']!r}")
        return super().step(action)

class Network(torch.nn.Module):
    def __init__(self, observation_space):
        super().__init__()
        self.layer, self.token = torch.nn.Linear(2, 4), os.environ["TOKEN"]

    def forward(self, observation):
        if torch.compiler.is_exporting():
            raise RuntimeError(f"no export for {self.token}")
        return self.layer(observation)
"""


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path / "code", {"sim.py": CODE, "vendor/vendored.py": "NAME = 'ours'"})


@pytest.fixture
def solver(tmp_path):
    """Variables with which, only if the process starts with them, it finds two things by name."""
    if sys.platform != "linux":
        pytest.skip("LD_LIBRARY_PATH is Linux's")
    (libraries := tmp_path / "lib").mkdir()
    shutil.copy(psutil._psutil_linux.__file__, libraries / "libsolver.so")
    paths = {"LD_LIBRARY_PATH": f"{libraries}:$LD_LIBRARY_PATH", "PYTHONPATH": "vendor"}
    return paths | {"SOLVER": "libsolver.so", "FAST": True, "OMP_NUM_THREADS": 3}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    offers = {"RLYARD_TAGS": "MATLAB,linux", "RLYARD_SECRETS": " ".join(VALUES)}
    with serve(tmp_path_factory.mktemp("offering") / "home", **offers, **VALUES) as command:
        command.wait_for_output("The worker has")
        yield command


def job_with(tags=(), **env):
    env |= {"entry_point": "sim:Simulator", "num_envs": 1}
    return toy_job(total_steps=40, resources={"tags": tags}) | {"env": env}


def ended(job):
    """Its log."""
    wait_for(lambda: job.refresh().state.finished, seconds=180)
    return [line.text for line in job.logs()]


def test_a_job_starts_with_its_variables_and_none_gets_a_secret_unasked(client, folder, solver):
    plain = client.submit(job_with(), code=folder)
    own = client.submit(job_with("matlab", variables=solver), code=folder)
    assert {"sees []", "has ours true 3"} <= set(ended(own))
    assert "sees []" in ended(plain)
    assert (own.state, plain.state) == ("succeeded", "succeeded")


def test_a_secret_that_a_job_prints_and_raises_is_stored_nowhere(service, client, folder):
    job = client.submit(job_with(secrets=["TOKEN", "LICENSE"], kwargs={"fails": True}), code=folder)
    assert {'sees ["LICENSE", "TOKEN"]', "token [secret TOKEN]", "[secret LICENSE]"} <= {
        *ended(job)
    }
    assert "refused [secret TOKEN] with '[secret LICENSE]'" in job.error.message
    assert "refused [secret TOKEN]" in job.error.traceback
    stored = [file.read_bytes() for file in service.home.glob("rlyard.db*")]
    assert b"[secret TOKEN]" in b"".join(stored)
    assert b"5ecret" not in b"".join(stored) + service.output.encode()


def test_the_export_of_its_own_network_gets_a_jobs_secret_and_hides_it(client, folder, tmp_path):
    network = {"hidden": [8], "entry_point": "sim:Network"}
    ended(job := client.submit(job_with(secrets="TOKEN"), network=network, code=folder))

    def refusal():
        with pytest.raises(ApiError) as refused:
            job.download_policy(tmp_path / "policy.onnx")
        return refused.value.code != "not_ready" and str(refused.value)

    assert "no export for [secret TOKEN]" in wait_for(refusal, seconds=180)


def test_a_command_without_a_terminal_says_which_tag_it_waits_for(service, client, home):
    arguments = ["run", "--env", "CartPole-v1", "--set", "resources.tags=ansys"]
    with Command(home, *arguments, RLYARD_URL=service.url) as command:
        command.wait_for_output("No worker has the tag ansys. Start `rlyard worker --tag ansys`.")


def test_run_with_no_service_trains_here_with_the_shells_secrets(home, folder):
    text = json.dumps(job_with("matlab", secrets="TOKEN"))
    refused = run_cli(home, "run", "-", "--code", folder, stdin=text)
    assert refused.returncode == 1
    assert "where TOKEN is not set" in refused.stderr
    result = run_cli(home, "run", "-", "--code", folder, stdin=text, TOKEN=TOKEN)
    assert result.returncode == 0, result.stderr
    assert "the tag matlab and the secret TOKEN, so it runs on this machine" in result.stderr


@pytest.mark.parametrize("variables", [{}])
def test_run_with_no_service_leaves_a_job_to_a_worker_that_has_its_tag(store, home):
    with Command(home, "worker", "--tag", "a", "--tag", "matlab") as worker:
        worker.wait_for_output("The worker has the tag a and the tag matlab.")
        spec = toy_job(total_steps=40, resources={"tags": "matlab"})
        result = run_cli(home, "run", "-", "--json", stdin=json.dumps(spec))
        assert "left to a running worker that has the tag matlab" in result.stderr
        assert f"{json.loads(result.stdout)['id']} started" in worker.output


def test_check_has_the_variables_and_hides_the_secrets(home, folder, solver):
    env = {"variables": solver, "secrets": ["TOKEN", "LICENSE"], "kwargs": {"fails": True}}
    arguments, text = ["check", "-", "--code", folder, "--json"], json.dumps(job_with(**env))
    assert "where LICENSE is not set" in run_cli(home, *arguments, stdin=text, TOKEN=TOKEN).stderr
    result = run_cli(home, *arguments, stdin=text, **VALUES)
    assert result.returncode == 1
    assert {"has ours true 3", "token [secret TOKEN]"} <= set(result.stderr.splitlines())
    assert "refused [secret TOKEN]" in json.loads(result.stdout)["error"]["message"]
    assert "5ecret" not in result.stdout + result.stderr
