"""Installs that lack a part: the API's, with no libraries for training, and the client's."""

import subprocess
import sys

import pytest

from processes import environment

TRAINING = "torch gymnasium numba llvmlite"
# A module that is None in `sys.modules` can be neither found nor imported.
COMMAND_WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
runpy.run_module("rlyard", run_name="__main__")
"""


def run_without(modules, home, *arguments):
    command = [sys.executable, "-c", COMMAND_WITHOUT, modules, *arguments]
    return subprocess.run(command, env=environment(home), capture_output=True, text=True)


@pytest.mark.parametrize("command", ["migrate", "keys create me", "list", "worker --help"])
def test_the_service_is_looked_after_without_the_training_libraries(home, command):
    result = run_without(TRAINING, home, *command.split())
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "command", ["serve --port 0", "worker", "run -e CartPole-v1", "check -e CartPole-v1", "compile"]
)
def test_a_command_that_trains_names_the_missing_libraries_and_stores_nothing(home, command):
    result = run_without(TRAINING, home, *command.split())
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "it lacks torch, gymnasium, numba." in line
    assert not home.exists()
