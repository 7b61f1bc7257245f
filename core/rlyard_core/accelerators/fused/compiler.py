"""Compiling kernels once, loading them afterwards, and calling them."""

import importlib
import logging
import numbers
import os
import pkgutil
import platform
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import is_jitted
from numba.np.numpy_support import as_dtype

from rlyard_core.accelerators.fused import jit, kernels, processors
from rlyard_core.accelerators.fused.cache import KernelCache, cache_in, filling
from rlyard_core.accelerators.fused.processors import Processor
from rlyard_schemas.records.workers import COMPILING

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_FILL = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import fill; fill(sys.argv[1])"
_loading = threading.Lock()


def bind(entry_point: Callable[..., _Result], *fixed: Any) -> Callable[..., _Result]:
    """The kernel with its first arguments fixed, which must have exactly its types.

    Numba would take longer to work those types out at each call than most kernels take to run.
    Arrays among the later arguments are converted if they must be.
    """
    expected = jit.argument_types(entry_point)
    for value, wanted in zip(fixed, expected, strict=False):
        if (found := numba.typeof(value)) != wanted:
            raise TypeError(f"{entry_point.__name__} takes {wanted}, not {found}")
    run = partial(_load(entry_point), *fixed)
    arrays = [
        (place, as_dtype(each.dtype), each.ndim)
        for place, each in enumerate(expected[len(fixed) :])
        if isinstance(each, numba.types.Array)
    ]

    def checked(*given: Any) -> _Result:
        rest = list(given)
        for place, dtype, ndim in arrays:
            rest[place] = array = np.ascontiguousarray(rest[place], dtype)
            if array.ndim != ndim:
                raise ValueError(f"{entry_point.__name__} needs {ndim} axes, not {array.shape}")
        result: _Result = run(*rest)
        return result

    return checked if arrays else run


def compile_all() -> None:
    """Make every kernel ready. Of several processes, one compiles and the others wait for it."""
    if is_switched_off() or is_ready():
        return
    log.warning("%s, which takes about a minute. It is done once for an install.", COMPILING)
    try:
        store(processors.native())
    except OSError as error:
        log.warning(
            "The kernels cannot be stored, so each job compiles them anew: %s. Set NUMBA_CACHE_DIR "
            "to a folder that can be written to.",
            error,
        )
    load_all()


def store(processor: Processor) -> None:
    """Fill the cache for a kind of processor, unless it is full. Raises OSError if it cannot."""
    with _cache(processor).locked() as folder:
        if not _cache(processor).find():
            _fill_elsewhere(folder, processor)


def load_all() -> None:
    for each in _entry_points():
        _load(each)


def fill(folder: str) -> None:
    with filling(Path(folder)):
        for each in _entry_points():
            cache_in(Path(folder), each)
        for each in _entry_points():
            _compile_with_callees(each)


def is_switched_off() -> bool:
    """People set NUMBA_DISABLE_JIT to debug their own environments."""
    config: Any = numba.config
    return bool(config.DISABLE_JIT)


def is_ready() -> bool:
    """Whether kernels can be called with no wait for the compiler."""
    if is_switched_off():
        return False
    return all(each.signatures for each in _entry_points()) or is_stored()


def is_stored() -> bool:
    return not is_switched_off() and _stored_folder() is not None


def _stored_folder() -> Path | None:
    return next(filter(None, (_cache(each).find() for each in processors.runnable())), None)


def _fill_elsewhere(folder: Path, processor: Processor) -> None:
    """In a process of its own, which takes the compiler's memory with it."""
    command = [sys.executable, "-c", _FILL, str(folder), *sys.path]
    ended = subprocess.run(
        command,
        env=os.environ | processor.as_variables(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if ended.returncode:
        last_line = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(last_line or f"the compiler ended with status {ended.returncode}")


def _load(dispatcher: Any) -> Any:
    """The compiled function itself, which converts its arguments without checking their types."""
    with _loading:
        if not dispatcher.signatures and (folder := _stored_folder()):
            cache_in(folder, dispatcher)
            _compile(dispatcher)
        _compile_with_callees(dispatcher)
        return dispatcher.get_overload(jit.argument_types(dispatcher))


def _compile_with_callees(dispatcher: Any) -> None:
    """Left to itself, Numba would compile a callee again for each constant that it is given."""
    if not dispatcher.signatures:
        for callee in filter(is_jitted, jit.globals_used(dispatcher)):
            _compile_with_callees(callee)
        _compile(dispatcher)


def _compile(dispatcher: Any) -> None:
    """Numba loads it instead, from a cache that holds it."""
    dispatcher.compile(jit.argument_types(dispatcher))
    dispatcher.disable_compile()


@cache
def _entry_points() -> list[Any]:
    for module in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{module.name}")
    return sorted(jit.ENTRY_POINTS, key=lambda each: (each.__module__, each.__name__))


@cache
def _cache(processor: Processor) -> KernelCache:
    sources = [Path(jit.__file__), *sorted(Path(kernels.__file__).parent.glob("*.py"))]
    config: Any = numba.config
    fingerprint = (
        [each.read_bytes() for each in sources],
        [[*_constants(each)] for each in _entry_points()],
        (sys.version, numba.__version__, np.__version__, config.BOUNDSCHECK),
        (sys.platform, platform.machine(), processor),
    )
    return KernelCache(repr(fingerprint))


def _constants(dispatcher: Any) -> Iterator[Any]:
    """Some come from the definition, whose source is not in the fingerprint."""
    for each in jit.globals_used(dispatcher):
        if is_jitted(each):
            yield from _constants(each)
        elif isinstance(each, numbers.Number):
            yield each
