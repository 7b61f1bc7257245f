"""Compiling once and keeping the result, shown with one small kernel in place of them all."""

import platform
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest

from rlyard_core.accelerators.fused import cache, compiler, jit, processors
from rlyard_core.accelerators.fused.kernels import acting, optimizers
from training import Run, quick

LINE = "Compiling the kernels"
FILL_ONE = """
import sys
from rlyard_core.accelerators.fused import compiler, jit, processors
from rlyard_core.accelerators.fused.kernels import optimizers

assert processors.native() == processors.portable()
kernel = jit._jit(optimizers.shortening_of.py_func, no_cpython_wrapper=False)
compiler._entry_points = lambda: [kernel]
compiler.fill(sys.argv[1])
"""


class Install:
    """Its package's folder and its user's cache are in `root`."""

    def __init__(self, root, monkeypatch):
        self.package, self.home = root / "package", root / "home"
        self.fills = []
        monkeypatch.setattr(cache, "_parents", lambda: [self.package, self.home])
        monkeypatch.setattr(compiler, "_cache", lambda kind: cache.KernelCache(repr(kind)))
        monkeypatch.setattr(compiler, "_entry_points", lambda: [self.kernel])
        self.restart()

    def restart(self):
        self.kernel = jit._jit(optimizers.shortening_of.py_func, no_cpython_wrapper=False)

    def fill_here(self, folder, processor):
        self.fills.append(folder.parent)
        compiler.fill(folder)
        self.restart()

    def start_a_job(self):
        """Says whether its kernel came from a cache."""
        self.restart()
        compiler.compile_all()
        assert compiler.bind(self.kernel)(4.0, 1.0) == pytest.approx(0.25)
        return bool(self.kernel.stats.cache_hits)


@pytest.fixture
def install(tmp_path, monkeypatch):
    made = Install(tmp_path, monkeypatch)
    monkeypatch.setattr(compiler, "_fill_elsewhere", made.fill_here)
    return made


def test_only_the_first_job_compiles_and_it_says_so(install, caplog):
    assert install.start_a_job()
    assert install.start_a_job()
    assert (install.fills, caplog.text.count(LINE)) == ([install.package], 1)
    assert not numba.config.CACHE_LOCATOR_CLASSES


def test_jobs_that_start_at_once_compile_once(install, monkeypatch):
    all_have_looked = threading.Barrier(3)
    monkeypatch.setattr(compiler.log, "warning", lambda *_: all_have_looked.wait(60))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: compiler.compile_all(), range(3)))
    assert install.fills == [install.package]


def test_a_package_that_cannot_be_written_to_keeps_them_in_the_users_cache(install):
    install.package.touch()  # Unlike a folder's mode, a file is in root's way too.
    assert install.start_a_job()
    assert install.start_a_job()
    assert install.fills == [install.home]


def test_with_nowhere_to_keep_them_a_job_compiles_and_names_the_remedy(install, caplog):
    install.package.touch()
    install.home.touch()
    assert not install.start_a_job()
    assert (
        f"cannot write to {install.package} or {install.home}. Set NUMBA_CACHE_DIR" in caplog.text
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(file.read_bytes()[:99]),
        lambda file: file.write_bytes(bytes(file.stat().st_size)),
    ],
    ids=["deleted", "cut short", "zeroed"],
)
def test_a_damaged_cache_is_never_loaded_and_is_filled_again(install, damage):
    install.start_a_job()
    damage(next(install.package.rglob("*.nbc")))
    assert install.start_a_job()
    assert len(install.fills) == 2


def test_a_compiler_that_fails_is_reported_and_the_job_goes_on(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(compiler, "_FILL", "raise OSError('The disk is full')")
    assert not Install(tmp_path, monkeypatch).start_a_job()
    assert "The disk is full" in caplog.text


@pytest.mark.skipif(processors.portable() not in processors.runnable(), reason="needs AVX2")
def test_kernels_compiled_for_most_processors_are_loaded_on_this_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(compiler, "_FILL", FILL_ONE)
    install = Install(tmp_path, monkeypatch)
    compiler.store(processors.portable())
    assert install.start_a_job()
    assert LINE not in caplog.text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has such levels")
def test_a_processor_without_avx2_compiles_its_own(install, monkeypatch, caplog):
    compiler.store(processors.portable())
    older = processors.native().features.replace("+avx2", "-avx2")
    monkeypatch.setattr(numba.config, "CPU_FEATURES", older)
    assert install.start_a_job()
    assert (len(install.fills), caplog.text.count(LINE)) == (2, 1)


def test_the_cache_is_named_for_constants_from_the_definition_too(monkeypatch):
    def folders():
        return compiler._cache.__wrapped__(processors.native())._folders

    before = folders()
    assert folders() == before
    monkeypatch.setattr(acting, "_CLIP", 5.0)
    assert folders() != before


def test_a_policy_acts_without_waiting_for_the_compiler(request):
    trained = Run(quick("a2c", "Pendulum-v1", total_steps=1))
    expected, _ = trained.policy.predict([1, 2, 3])
    install = request.getfixturevalue("install")
    policy = type(trained.policy)(trained.trainer._learner.snapshot())
    assert policy.predict([1, 2, 3])[0] == pytest.approx(expected, abs=1e-6)
    assert not install.fills
    assert policy._snapshot._fused is None


def test_with_numba_switched_off_a_job_is_eager_and_says_why(monkeypatch, caplog):
    monkeypatch.setattr(compiler, "is_switched_off", lambda: True)
    assert Run(quick("a2c", "Constant", total_steps=1)).trainer.backend == "eager"
    assert "switched off by NUMBA_DISABLE_JIT, so this job uses eager" in caplog.text
