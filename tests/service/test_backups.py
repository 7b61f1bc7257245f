"""Backups of a service that is at work."""

import ast
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import rlyard
import rlyard_api
import rlyard_store
import rlyard_workers
from backing_up import Site, back_up_while, named_keys, stored_keys
from cluster import CARTPOLE, assert_equals_an_unbroken_run, wait_for_checkpoint
from folders import make_folder
from processes import RLYARD, environment, toy_job, wait_for
from publishing import adder, exporting, publish
from records import save_checkpoint
from rlyard_api.background.chores import Chores
from rlyard_api.server import ApiServer
from rlyard_store.objects import Objects
from rows import submit
from supervising import BRAKE, supervising

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("variables", [{}], ids=["embedded"])]
NO_KERNELS = {"resources": {"backend": "eager"}}


def places_that_store_files():
    """The file and name of each function that uses `objects.upload` or `objects.copy`."""
    packages = (rlyard_api, rlyard_store, rlyard_workers)
    for path in (path for each in packages for path in Path(each.__file__).parent.rglob("*.py")):
        for function in ast.walk(ast.parse(path.read_text())):
            if isinstance(function, ast.FunctionDef) and any(
                isinstance(node, ast.Attribute)
                and ast.unparse(node).endswith(("objects.upload", "objects.copy"))
                for node in ast.walk(function)
            ):
                yield path.name, function.name


@pytest.fixture
def callers(monkeypatch):
    """The functions that were on the stack when a file was stored."""
    seen = set()

    def watch(method):
        def watched(*arguments):
            frame = sys._getframe()
            while frame := frame.f_back:
                seen.add((Path(frame.f_code.co_filename).name, frame.f_code.co_name))
            return method(*arguments)

        return watched

    for name in ("upload", "copy"):
        monkeypatch.setattr(Objects, name, watch(getattr(Objects, name)))
    return seen


@contextmanager
def often(action):
    chores = Chores()
    chores.start("action", action, 0, 0.2)
    try:
        yield
    finally:
        chores.stop()


def test_every_file_that_the_service_stores_is_named(store, idle_client, http, callers, tmp_path):
    """Otherwise backups would lack it. A new kind must be made here, and known to `named_files`."""
    client, small = idle_client, toy_job(total_steps=40, **NO_KERNELS) | {"env": "CartPole-v1"}
    filmed = small["evaluation"] | {"video": True, "max_episode_steps": 2}
    code = make_folder(tmp_path / "code", {"notes.txt": "x"})
    publish(store, http, "uploaded")
    job = client.submit(small, code=code, evaluation=filmed)
    with supervising(store):
        job.wait()
    exporting(store, lambda: job.download_policy(tmp_path / "policy.onnx"), adder(0))
    with supervising(store) as supervisor, often(supervisor.look_for_work):
        client.policies.publish("trained", job)
    client.submit(small, start_from={"job": job.id})
    client.evaluate(policies={"new": job})
    assert set(places_that_store_files()) - callers == set()
    assert stored_keys(store) == named_keys(store)


def test_a_job_that_prunes_during_a_backup_ends_elsewhere_as_an_unbroken_run(
    store, idle_client, deployed, tmp_path
):
    def train_until_those_checkpoints_are_pruned():
        named = named_keys(store)
        wait_for(lambda: not named & named_keys(store))

    file, target = tmp_path / "backup.tar", Site(tmp_path / "target", **deployed)
    BRAKE.write_text("500")
    try:
        checkpoints = {"every_steps": 200, "keep": 1}
        job = idle_client.submit(CARTPOLE | NO_KERNELS, total_steps=4000, checkpoints=checkpoints)
        with supervising(store):
            wait_for_checkpoint(job)
            contents = back_up_while(store, file, train_until_those_checkpoints_are_pruned)
    finally:
        BRAKE.unlink()
    assert (contents.files > 0, contents.left_out) == (True, [])

    target.must("restore", file)
    with (
        target.store() as copy,
        ApiServer(copy, "127.0.0.1", 0) as api,
        rlyard.Client(api.url) as client,
        supervising(copy),
    ):
        resumed = client.job(job.id).wait()
        assert (resumed.attempt, resumed.retries) == (2, 0)
        assert resumed.metrics().resumed_from_step > 0
        assert_equals_an_unbroken_run(resumed, tmp_path)


def test_a_backup_goes_through_a_pipe(store, home, tmp_path):
    save_checkpoint(store, submit(store), 1)
    target = Site(tmp_path / "target")
    command = [*RLYARD, "backup", "-"]
    with subprocess.Popen(command, env=environment(home), stdout=subprocess.PIPE) as backup:
        restore = [*RLYARD, "restore", "-"]
        subprocess.run(restore, env=environment(target.home), stdin=backup.stdout, check=True)
    with target.store() as copy:
        assert (backup.returncode, stored_keys(copy)) == (0, named_keys(store))
