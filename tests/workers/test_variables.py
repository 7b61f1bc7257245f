"""The variables that a job's process gets on a worker."""

import subprocess
import sys
from pathlib import Path

import pytest

from rlyard_schemas.spec.job import EnvSpec
from rlyard_workers.processes.environment import environment, own_variables


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("PATH", "$HOME/bin:~/m/bin:$PATH", "/home/me/bin:/home/me/m/bin:/usr/bin"),
        ("PATH", "${PATH}:${HOME}:~:bin/~", "/home/me:/home/me:/code/bin/~:/usr/bin"),
        ("LICENSE", "27000@host:~/a.lic:$HOME/b.lic", "27000@host:/home/me/a.lic:/home/me/b.lic"),
        ("OTHER", "$TOKEN ${TOKEN} $HOME_TOKEN a~/b ~5", "$TOKEN ${TOKEN} $HOME_TOKEN a~/b ~5"),
    ],
)
def test_the_home_folder_is_filled_in_and_no_other_variable(monkeypatch, name, given, expected):
    workers = {"HOME": "/home/me", "PATH": "/usr/bin", "TOKEN": "hidden", "HOME_TOKEN": "hidden"}
    for pair in workers.items():
        monkeypatch.setenv(*pair)
    env = EnvSpec(id="Any-v0", variables={name: given})
    assert own_variables(env, Path("/code")) == {name: expected}


@pytest.mark.slow
def test_torch_compiles_nothing_with_triton_since_a_worker_may_have_no_c_compiler():
    switch = pytest.importorskip("torch._native.common_utils")
    program = f"import {switch.__name__} as switch; print(switch.check_native_jit_disabled())"
    answer = subprocess.check_output([sys.executable, "-c", program], env=environment({}))
    assert answer.split() == [b"True"]
