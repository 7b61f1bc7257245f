import os
import subprocess
import sys

import pytest
import torch
from threadpoolctl import threadpool_info

from rlyard_core import Observer, Trainer
from rlyard_schemas.cpus import usable_cpus
from training import quick

V1 = ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


@pytest.fixture(autouse=True)
def _one_thread():
    """These tests start from the libraries' own thread counts."""


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 8),
        (dict(zip(V1, ("300000", "100000"), strict=True)), 3),
        (dict(zip(V1, ("-1", "100000"), strict=True)), 8),
    ],
)
def test_a_containers_quota_limits_the_cpus(tmp_path, eight_cores, files, count):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert usable_cpus(tmp_path) == count


class ThreadCounter(Observer):
    counts = None

    def on_progress(self):
        blas = max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
        self.counts = self.counts or (torch.get_num_threads(), blas)


@pytest.mark.parametrize(
    ("backend", "mkl", "cpus", "usable", "in_torch_and_blas"),
    [
        ("fused", False, 1, 2, (1, 1)),
        ("fused", False, 2, 2, (1, 2)),
        ("fused", True, 2, 2, (2, 1)),
        ("eager", False, 2, 2, (2, 1)),
        ("eager", False, 64, 2, (2, 1)),
        ("eager", False, 2, 1, (1, 1)),
    ],
)
def test_one_library_gets_the_jobs_threads(
    monkeypatch, backend, mkl, cpus, usable, in_torch_and_blas
):
    monkeypatch.setattr("rlyard_core.machine.mkl_is_quickest", lambda: mkl)
    monkeypatch.setattr("rlyard_core.training.trainer.usable_cpus", lambda: usable)
    before = torch.get_num_threads()
    resources = {"backend": backend, "cpus": cpus}
    with Trainer(quick("a2c", "Constant", total_steps=1, resources=resources)) as trainer:
        trainer.train(counter := ThreadCounter())
    assert counter.counts == in_torch_and_blas
    assert torch.get_num_threads() == before


@pytest.mark.slow
def test_the_limit_holds_for_kernels_that_are_loaded_after_it_is_set():
    """As in a new process for an actor or a learner."""
    program = """if True:
        from threadpoolctl import threadpool_info
        from rlyard_core.runtime.numerics import training_numerics
        with training_numerics(threads=1):
            from rlyard_core.accelerators.fused.blas import sgemm_address
            sgemm_address()
            print({each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"})
    """
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=variables) == b"{1}\n"
