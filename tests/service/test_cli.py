import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import rlyard
from commands import output_of, run_here
from processes import endless_job, run_cli, toy_job, wait_until_training
from rlyard.cli.spec import gather_spec
from rlyard_schemas.errors import SpecError
from rows import submit

HEAVY = {"torch", "gymnasium", "numpy", "sqlalchemy", "fastapi", "celery"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


@pytest.mark.parametrize("arguments", [("-c", "from rlyard import *"), ("-m", "rlyard", "--help")])
@pytest.mark.slow
def test_the_client_loads_no_torch(arguments):
    modules = imported_by(*arguments)
    assert "httpx" in modules
    assert not modules & HEAVY


@pytest.mark.slow
def test_the_service_loads_no_torch():
    assert imported_by("-c", "import rlyard.embedded") & {"torch", "gymnasium", "celery"} == {
        "celery"
    }


PRESS_CTRL_C_AT_AN_IMPORT = """
import runpy, signal, sys
module = sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, about: event == "import" and about[0] == module and signal.raise_signal(2)
)
runpy.run_module("rlyard", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("module", "arguments"),
    [("typer", ["migrate"]), ("sqlalchemy", ["migrate"]), ("numpy", ["check", "-e", "X"])],
)
def test_ctrl_c_while_the_command_loads_ends_it_quietly(module, arguments):
    command = [sys.executable, "-c", PRESS_CTRL_C_AT_AN_IMPORT, module, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.strip()) == (130, "")


def test_run_needs_no_service_and_its_job_can_be_read_afterwards(home, tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('a file in the working folder ran')")
    arguments = ["--algorithm", "A2C", "--env", "CartPole-v1", "--set", "total_steps=2e3"]
    result = run_cli(home, "run", *arguments)

    assert result.returncode == 0, result.stderr
    assert "a2c on CartPole-v1" in result.stderr
    assert "Evaluation return: " in result.stdout
    path = Path(result.stdout.splitlines()[-1].removeprefix("Policy: "))
    assert path.parent == tmp_path
    assert rlyard.load_policy(path).predict([0, 0, 0, 0])[0] in (0, 1)
    assert "Trained for 2,048 steps." in run_cli(home, "show", path.stem).stdout


def test_run_needs_only_an_environment_and_says_what_it_chose_and_why_it_ended(home):
    quickly = ["--set", "evaluation.every_steps=2048", "--set", "stop.patience=2"]
    result = run_cli(home, "run", "--env", "toy_envs:Sign-v0", *quickly)

    assert "auto chose ppo, because a step takes" in result.stderr
    assert "It had stopped gaining." in result.stdout
    assert re.search(r"1 \(best\), 1 \(last\), 0\.\d+ \(random\)", result.stdout)
    assert "ppo on toy_envs:Sign-v0" in run_cli(home, "list", "--name", "PPO on toy").stdout


@pytest.mark.parametrize("variables", [{}])
def test_runs_side_by_side_take_only_their_own_jobs(home, store):
    submit(store, name="left over", priority=9)

    def run(name):
        return run_cli(home, "run", "-", "--json", "-o", name, stdin=json.dumps(toy_job(name=name)))

    with ThreadPoolExecutor(2) as pool:
        results = [json.loads(result.stdout) for result in pool.map(run, "ab")]
    assert [(r["state"], r["attempt"], Path(r["policy"]).name) for r in results] == [
        ("succeeded", 1, "a"),
        ("succeeded", 1, "b"),
    ]
    assert "left over" in run_cli(home, "list", "--state", "queued").stdout


def test_a_failed_run_exits_with_its_cause(service):
    result = run_here("run", "-a", "sac", "-e", "Pendlum-v1", url=service.url)
    assert result.returncode == 1
    assert "Did you mean Pendulum-v1?" in result.stderr


def test_run_and_show_say_a_jobs_warnings(service, tmp_path):
    spec, where = json.dumps(toy_job()), {"url": service.url, "cwd": tmp_path}
    ran = run_here("run", "-", "--set", "env.info_metrics=cots", stdin=spec, **where)
    shown = run_here("show", ran.stdout.split()[1], **where)
    for result in (ran, shown):
        assert "Warning: env.info_metrics names cots, and no info has had" in result.stderr


def test_a_session_at_the_command_line(service, client, tmp_path):
    rlyard_cli = partial(output_of, url=service.url, cwd=tmp_path)
    spec = endless_job(name="[red]x[/]", labels={"team": "cli"})
    spec["env"]["kwargs"]["trouble"] = "print"
    job_id = rlyard_cli("submit", "-", stdin=json.dumps(spec)).strip()
    wait_until_training(client.job(job_id), past=40)

    assert "[red]x[/]  running" in rlyard_cli("list", "--label", "team=cli")
    paused = json.loads(rlyard_cli("pause", job_id, "--json"))
    assert paused["state"] == "paused"
    assert "is queued" in rlyard_cli("resume", job_id, "--total-steps", f"{paused['step'] + 40:_}")
    assert "succeeded" in rlyard_cli("watch", job_id)
    assert "\ufffd]0;title\ufffd[bold]café" in rlyard_cli("logs", job_id)
    assert "loss/value" in rlyard_cli("metrics", job_id)
    rows = rlyard_cli("metrics", job_id, "--format", "csv", "--names", "eval/return_mean")
    assert rows.splitlines()[1].endswith(",eval/return_mean,10.0")
    saved = json.loads(rlyard_cli("download", job_id, "-o", "new/folder/", "--json"))["policy"]
    assert saved == str(tmp_path / "new" / "folder" / f"{job_id}.safetensors")
    assert Path(saved).exists()
    assert json.loads(rlyard_cli("delete", job_id, "--json")) == {"deleted": job_id}
    assert "is cancelled" in rlyard_cli("cancel", client.submit(endless_job()).id)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["run", "-a", "a2c", "-e", "X", "--set", "algorithm.lr=1"], 2, "algorithm.lr: is not a"),
        (["submit", "-a", "a2c", "-e", "X", "--set", "seed"], 2, "PATH=VALUE"),
        (["run"], 2, "give a job file"),
        (["run", "absent.yaml"], 1, "absent.yaml: No such file"),
        (["show", "../../healthz"], 1, "Error: There is no"),
    ],
)
@pytest.mark.parametrize("variables", [{}])
def test_a_mistake_gets_a_message_and_no_traceback(api, arguments, status, words):
    result = run_here(*arguments, url=api.url)
    assert words in result.stderr
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)


def test_a_home_that_is_served_is_found_and_not_served_twice(service):
    assert "no job job_x" in run_here("show", "job_x", RLYARD_HOME=str(service.home)).stderr
    result = run_cli(service.home, "serve", "--port", 0)
    assert "already serves" in result.stderr
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)


@pytest.mark.parametrize("variables", [{}])
def test_submit_warns_of_a_word_that_may_be_a_boolean_and_of_a_secret(api, tmp_path):
    (folder := tmp_path / "code").mkdir()
    (folder / ".env").touch()
    spec = "algorithm: a2c\nenv: {id: FrozenLake-v1, kwargs: {is_slippery: no}}"
    result = run_here("submit", "-", "--code", folder, stdin=spec, url=api.url)
    secret, ambiguous = result.stderr.splitlines()
    assert (result.returncode, "env.kwargs.is_slippery" in ambiguous) == (0, True)
    assert secret.startswith("Warning: These are uploaded, and may hold secrets: .env.")


def test_a_port_in_use_is_named(service, home):
    result = run_cli(home, "serve", "--port", service.url.rpartition(":")[2])
    assert (result.returncode, "Choose another --port" in result.stderr) == (1, True)


def test_submit_says_how_to_get_a_service():
    assert "Start one with `rlyard serve`" in run_here("submit", "-a", "a2c", "-e", "X").stderr


def test_options_change_a_file_and_keep_the_rest_of_it(tmp_path):
    file = tmp_path / "job.yaml"
    file.write_text("algorithm: a2c\nenv: {id: A, num_envs: 2}\nnetwork:")
    assignments = [
        *(
            "algorithm.learning_rate={start: 1e-3, end: 0}",
            "algorithm=a3c",
            "network.hidden=[8, 8]",
        ),
        *("name=try #1: 0.10", "labels.app.io/v=1.10"),
    ]
    assert gather_spec(file, None, "B", assignments) == {
        "algorithm": {"name": "a3c", "learning_rate": {"start": 0.001, "end": 0}},
        "env": {"id": "B", "num_envs": 2},
        "network": {"hidden": [8, 8]},
        "name": "try #1: 0.10",
        "labels": {"app.io/v": "1.10"},
    }
    with pytest.raises(SpecError, match=r"env\.num_envs: has no part x"):
        gather_spec(file, None, None, ["env.num_envs.x=1"])
