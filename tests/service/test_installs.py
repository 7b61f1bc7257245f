"""Installs that lack a part: the API's, with no libraries for training, and the client's."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import grimp
import pytest
from packaging.utils import canonicalize_name

import rlyard
from processes import environment
from rlyard.installation import installed_version

TRAINING = "torch gymnasium numba llvmlite"
SERVER = "rlyard_api rlyard_core rlyard_migrations rlyard_store rlyard_workers sqlalchemy"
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


@pytest.mark.parametrize(
    "command", ["worker", "keys list", "backup out.tar", "check -e CartPole-v1", "list"]
)
def test_the_client_alone_says_how_to_install_the_rest(home, command):
    result = run_without(SERVER, home, *command.split())
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: Only rlyard-client is installed")
    assert "set RLYARD_URL" in line
    assert "`pip install .`" in line


def test_loading_a_policy_with_the_client_alone_raises_an_error_of_ours(monkeypatch):
    for name in SERVER.split():
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(rlyard.NotInstalledError, match="Only rlyard-client is installed"):
        rlyard.load_policy("policy.safetensors")


def test_the_client_depends_on_just_the_libraries_that_it_imports():
    packages = ("rlyard", "rlyard_schemas")
    graph = grimp.build_graph(
        *packages,
        include_external_packages=True,
        exclude_type_checking_imports=True,
        cache_dir=None,
    )
    graph.remove_module("rlyard.embedded")  # Only the server's commands load these two.
    graph.remove_import(importer="rlyard.cli.admin.backups", imported="sqlalchemy")
    libraries = {
        name.partition(".")[0]
        for name in graph.modules
        if not name.startswith("rlyard") and graph.find_modules_that_directly_import(name)
    }
    providers = metadata.packages_distributions()
    imported = {each for name in libraries - sys.stdlib_module_names for each in providers[name]}
    project = tomllib.loads((Path(__file__).parents[2] / "client" / "pyproject.toml").read_text())
    declared = project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]
    with_pydantic = "pydantic-core"
    assert set(map(canonicalize_name, imported)) == {
        *map(canonicalize_name, declared),
        with_pydantic,
    }


def test_both_wheels_at_different_versions_get_a_warning(tmp_path, monkeypatch):
    (record := tmp_path / "rlyard_client-0.0.1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: rlyard-client\nVersion: 0.0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="rlyard-client 0.0.1 have overwritten each other's"):
        assert installed_version() == metadata.version("rlyard")
