"""The private parts of multiprocessing that a job process leans on still work as it expects."""

import json
import os
import subprocess
import sys

import pytest

from rlyard_schemas.spec.validation import check_spec
from rlyard_workers.job_process.training import _may_have_children

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its server")

SCRIPT = """
import json, multiprocessing, os, sys

from rlyard_workers.job_process import fork_server

processes = multiprocessing.get_context("forkserver")


def run(depth):
    child = processes.Process(target=report, args=(depth,))
    child.start()
    child.join()


def report(depth):
    files = [os.path.realpath(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd")]
    print(json.dumps([hasattr(sys, "is_warm"), __file__ in files]), flush=True)
    if depth:
        run(depth - 1)


if __name__ == "__main__":
    sys.is_warm, held = True, open(__file__)
    fork_server.shorten_socket_paths()
    if sys.argv[1] == "warm":
        fork_server.start_warm()
    run(depth=1)
"""


@pytest.mark.parametrize("start", ["warm", "cold"])
def test_children_and_theirs_inherit_the_jobs_modules_but_not_its_files(tmp_path, start):
    (script := tmp_path / "job.py").write_text(SCRIPT)
    (temporary := tmp_path / ("too long for the path of a socket" * 4)).mkdir()
    variables = os.environ | {"TMPDIR": str(temporary)}
    done = subprocess.run(
        [sys.executable, script, start], env=variables, capture_output=True, text=True, timeout=60
    )
    assert done.stderr == ""
    assert list(map(json.loads, done.stdout.splitlines())) == [[start == "warm", False]] * 2


@pytest.mark.parametrize(
    ("settings", "is_warm"),
    [
        ({}, False),
        ({"env": {"id": "CartPole-v1", "wrappers": ["FlattenObservation"]}}, False),
        ({"env": {"id": "CartPole-v1", "wrappers": ["mine:Wrapper"]}}, True),
        ({"env": {"id": "CartPole-v1", "isolate": True}}, True),
        ({"env": {"id": "CartPole-v1", "max_restarts": 1}}, True),
        ({"env": {"id": "CartPole-v1", "step_timeout_seconds": 1}}, True),
        ({"env": {"entry_point": "mine:Env"}}, True),
        ({"env": "mine:Env-v0"}, True),
        ({"evaluation": {"processes": 2}}, True),
    ],
)
def test_a_job_that_may_have_children_gets_a_warm_server(settings, is_warm):
    spec = check_spec({"algorithm": "a2c", "env": "CartPole-v1"} | settings)
    assert _may_have_children(spec) == is_warm
