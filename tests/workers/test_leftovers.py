"""However a job ends, its environments are closed and none of its descendants survives."""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from processes import Command, run_cli, serve, toy_job, wait_for
from rlyard_api.service.access import OWNER
from rlyard_api.service.jobs import Jobs
from rlyard_store import jobs
from rlyard_workers import monitor
from rlyard_workers.processes import tree
from rlyard_workers.processes.launcher import Launcher
from rows import submit
from supervising import log_of, read, supervising, wait_for_row

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")


class Site:
    """The folder in which a `Littering` environment leaves its traces."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "open").mkdir(parents=True)

    def job(self, algorithm="a2c", total_steps=10**9, settings=None, **kwargs):
        kwargs["notes"] = str(self.folder)
        env = {"id": "littering_envs:Littering-v0", "num_envs": 2, "kwargs": kwargs}
        env["isolate"] = False  # It keeps the trial short, so that training meets the trouble.
        return toy_job(algorithm, total_steps, max_retries=0, **settings or {}) | {"env": env}

    def wait_for_trouble(self, mark="troubled"):
        wait_for((self.folder / mark).exists)
        assert self.solvers()

    def open_copies(self):
        return len(list((self.folder / "open").iterdir()))

    def solvers(self):
        everything = psutil.process_iter(["cwd"])
        return [each for each in everything if each.info["cwd"] == str(self.folder)]

    def leftovers(self):
        return self.open_copies(), self.solvers()


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path / "site")
    yield made
    for solver in made.solvers():
        with suppress(psutil.Error):
            solver.kill()


@pytest.fixture
def cold(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "support"))
    monkeypatch.setattr(Launcher, "_fork", lambda *_: None)


def cancel(store, job):
    Jobs(store, OWNER).cancel(job.id)


def job_process():
    [found] = [p for p in psutil.Process().children(recursive=True) if p.name() == "rlyard-job"]
    return found


@pytest.mark.parametrize(
    ("trouble", "state"), [(None, "succeeded"), ("fail", "failed")], ids=["success", "failure"]
)
def test_a_job_that_ends_by_itself_leaves_nothing_and_spares_others(store, site, trouble, state):
    job = submit(store, **site.job(total_steps=200, trouble=trouble))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander, supervising(store):
        assert wait_for_row(store, job).state == state
        assert site.leftovers() == (0, [])
        assert bystander.poll() is None


@pytest.mark.parametrize(
    "kwargs",
    [{}, {"trouble": "spin"}, {"trouble": "spin", "at": 0}],
    ids=["training", "hung", "being made"],
)
def test_cancel_closes_every_copy(store, site, kwargs):
    job = submit(store, **site.job(**kwargs))
    with supervising(store):
        site.wait_for_trouble()
        cancel(store, job)
        wait_for(lambda: site.leftovers() == (0, []))


@pytest.mark.slow
def test_cancel_closes_every_copy_of_a_job_that_started_cold(store, site, cold):
    test_cancel_closes_every_copy(store, site, {"trouble": "spin"})


@pytest.mark.slow
def test_an_interrupt_is_repeated_if_it_is_swallowed_but_cuts_no_close_short(store, site):
    job = submit(store, **site.job(trouble="swallow", closing_seconds=2.5))
    with supervising(store):
        site.wait_for_trouble("swallowing")
        cancel(store, job)
        wait_for(lambda: site.leftovers() == (0, []))


@pytest.mark.parametrize(
    "kwargs",
    [{}, {"trouble": "spin"}, {"trouble": "spin", "at": 0}],
    ids=["training", "hung", "being made"],
)
def test_pause_closes_every_copy(store, site, monkeypatch, kwargs):
    if kwargs == {"trouble": "spin"}:
        monkeypatch.setattr(monitor, "_STOP_GRACE_SECONDS", 0.1)
    job = submit(store, **site.job(**kwargs))
    with supervising(store):
        site.wait_for_trouble()
        Jobs(store, OWNER).pause(job.id)
        assert wait_for_row(store, job, lambda row: row.state != "running").state == "paused"
        assert site.leftovers() == (0, [])


def test_a_worker_that_stops_closes_every_copy(store, site):
    job = submit(store, **site.job())
    with supervising(store):
        site.wait_for_trouble()
    assert site.leftovers() == (0, [])
    assert read(store, jobs.get, job.id).state == "queued"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trouble", "place"),
    [("spin", "spin"), ("hold_the_gil", "hold_the_gil"), ("wait_for_a_child", "hold_the_gil")],
)
def test_a_stall_has_the_stack_where_it_hung(store, site, monkeypatch, trouble, place):
    if trouble == "hold_the_gil":
        monkeypatch.setattr(tree, "_GRACE_SECONDS", 1)
    job = submit(store, **site.job(trouble=trouble, settings={"stall_seconds": 2}))
    with supervising(store):
        error = wait_for_row(store, job).error
    assert error["code"] == "stalled"
    assert "env.step_timeout_seconds and env.max_restarts" in error["message"]
    assert f" in {place}\n" in error["traceback"]
    assert f" in {place}\n" in log_of(store, job)
    assert site.solvers() == []
    assert bool(site.open_copies()) == (trouble == "hold_the_gil")


def test_when_the_job_process_is_killed_its_children_still_close_their_copies(store, site):
    quiet = {"evaluation": {"enabled": False}}
    job = submit(store, **site.job({"name": "a3c", "actors": 1}, settings=quiet))
    with supervising(store):
        site.wait_for_trouble()
        were_open = site.open_copies()
        job_process().kill()
        assert wait_for_row(store, job).error["code"] == "killed"
        assert site.solvers() == []
        assert site.open_copies() <= were_open - 2


def test_without_a_keeper_solvers_are_found_by_their_environment(store, site):
    job = submit(store, **site.job(trouble="hold_the_gil", is_hidden=False))
    with supervising(store):
        site.wait_for_trouble()
        job_process().parent().kill()
        assert wait_for_row(store, job).error["code"] == "killed"
        assert site.solvers() == []


def test_a_worker_that_is_killed_takes_every_descendant_with_it(site, home):
    with serve(home) as service:
        service.client().submit(site.job(trouble="hold_the_gil"))
        site.wait_for_trouble()
        for process in [*service.processes_named("rlyard-template"), service.process]:
            process.kill()
        wait_for(lambda: not (site.solvers() or service.family()))


@pytest.mark.slow
@pytest.mark.parametrize("isolate", [False, True])
def test_check_kills_what_close_left_running_and_says_so(site, tmp_path, isolate):
    spec = site.job(at=10**9)
    spec["env"]["isolate"] = isolate
    result = run_cli(tmp_path / "home", "check", "-", "--json", stdin=json.dumps(spec))
    assert "The environment left sleep running" in json.loads(result.stdout)["warnings"][-1]
    assert site.leftovers() == (0, [])


@pytest.mark.slow
def test_check_does_not_blame_the_environment_for_rlyards_own_processes(tmp_path):
    spec = json.dumps({"env": {"id": "CartPole-v1", "isolate": True}})
    assert "Nothing is wrong." in run_cli(tmp_path / "home", "check", "-", stdin=spec).stdout


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "kill"])
def test_an_interrupted_check_leaves_nothing(site, tmp_path, number):
    (tmp_path / "job.json").write_text(json.dumps(site.job(trouble="spin")))
    with Command(tmp_path / "home", "check", "job.json") as command:
        site.wait_for_trouble()
        command.process.send_signal(number)
        assert command.process.wait() == 130
        assert site.leftovers() == (0, [])
