"""Compiling kernels once, loading them afterwards, and calling them."""

import importlib
import logging
import numbers
import pickle
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numba
import numpy as np
from numba.extending import is_jitted
from numba.np.numpy_support import as_dtype

from rlyard_core.accelerators.fused import jit, kernels
from rlyard_core.accelerators.fused.cache import KernelCache

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_COMPILE_ALL = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.load_all()"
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
    """Fill the cache, in a process of its own, which takes the compiler's memory with it."""
    if _cache().is_complete:
        return
    try:
        folder = _cache().writable_folder()
    except OSError:
        return  # Each kernel is then compiled as it is needed, and `_load` warns.
    log.warning(
        "Compiling the kernels for this processor, which can take a minute. It is done once, and "
        "kept in %s.",
        folder,
    )
    command = [sys.executable, "-c", _COMPILE_ALL, *sys.path]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def load_all() -> None:
    for each in _entry_points():
        _load(each)


def is_switched_off() -> bool:
    """People set NUMBA_DISABLE_JIT to debug their own environments."""
    config: Any = numba.config
    return bool(config.DISABLE_JIT)


def is_compiled() -> bool:
    return _cache().is_complete


def _load(dispatcher: Any) -> Any:
    """The compiled function itself, which converts its arguments without checking their types."""
    with _loading:
        if not (dispatcher.signatures or _read(dispatcher)):
            _compile_once(dispatcher)
        return dispatcher.get_overload(jit.argument_types(dispatcher))


def _read(dispatcher: Any) -> bool:
    if not _cache().attach(dispatcher, _name(dispatcher)):
        return False
    try:
        _compile(dispatcher)
    except (EOFError, OSError, pickle.UnpicklingError):  # A crash can leave a file cut short.
        return False
    return True


def _compile_once(dispatcher: Any) -> None:
    name = _name(dispatcher)
    try:
        with _cache().locked():
            if not _read(dispatcher):  # The process that had the lock may have stored it.
                log.warning("Compiling the kernel %s, which is done once.", name)
                _compile_with_callees(dispatcher, _cache())
    except OSError as error:
        log.warning(
            "Each process compiles the kernel %s anew, since it cannot be stored: %s. Set "
            "NUMBA_CACHE_DIR to a folder that can be written to.",
            *(name, error),
        )
        _compile_with_callees(dispatcher, None)


def _compile_with_callees(dispatcher: Any, store: KernelCache | None) -> None:
    """Left to itself, Numba would compile a callee again for each constant that it is given."""
    if dispatcher.signatures or _read(dispatcher):
        return
    for callee in filter(is_jitted, jit.globals_used(dispatcher)):
        _compile_with_callees(callee, store)
    if store and dispatcher in jit.ENTRY_POINTS:
        with store.storing(dispatcher, _name(dispatcher)):
            _compile(dispatcher)
    else:
        _compile(dispatcher)


def _compile(dispatcher: Any) -> None:
    """Numba loads it instead, from a cache that is attached and holds it."""
    dispatcher.compile(jit.argument_types(dispatcher))
    dispatcher.disable_compile()


def _name(dispatcher: Any) -> str:
    return f"{dispatcher.__module__.rpartition('.')[2]}.{dispatcher.__name__}"


def _entry_points() -> list[Any]:
    for module in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{module.name}")
    return sorted(jit.ENTRY_POINTS, key=_name)


@cache
def _cache() -> KernelCache:
    sources = [Path(jit.__file__), *sorted(Path(kernels.__file__).parent.glob("*.py"))]
    config: Any = numba.config
    fingerprint = (
        [each.read_bytes() for each in sources],
        [[*_constants(each)] for each in _entry_points()],
        (sys.version, numba.__version__, np.__version__, config.BOUNDSCHECK),
        config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
        config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten(),
    )
    return KernelCache(repr(fingerprint), [*map(_name, _entry_points())])


def _constants(dispatcher: Any) -> Iterator[Any]:
    """Some come from the definition, whose source is not in the fingerprint."""
    for each in jit.globals_used(dispatcher):
        if is_jitted(each):
            yield from _constants(each)
        elif isinstance(each, numbers.Number):
            yield each
