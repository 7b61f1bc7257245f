"""Declaring kernels. Each is compiled for the one signature that its annotations give."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types

from rlyard_core.arrays import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])

f32: Any = np.float32

# Arrays are contiguous.
Vector = Annotated[Array, types.float32[::1]]
Matrix = Annotated[Array, types.float32[:, ::1]]
Matrices = Annotated[Array, types.float32[:, :, ::1]]
Sums = Annotated[Array, types.float64[:, ::1]]
Indices = Annotated[Array, types.int64[::1]]
IndexMatrix = Annotated[Array, types.int64[:, ::1]]
Flags = Annotated[Array, types.boolean[::1]]
FlagMatrix = Annotated[Array, types.boolean[:, ::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}

ENTRY_POINTS: list[Any] = []


def entry_point(function: _Function) -> _Function:
    """A kernel that Python calls, through `compiler.bind`."""
    ENTRY_POINTS.append(compiled := _jit(function, no_cpython_wrapper=False))
    return compiled


def kernel(function: _Function) -> _Function:
    """A kernel that only kernels call."""
    gives_a_view = function.__annotations__["return"] == Matrix  # Numba then insists on counting.
    return _jit(function, _nrt=gives_a_view)


def reduction(function: _Function) -> _Function:
    """A kernel whose sum may be reordered, so that it runs in vectors.

    It must write to no array: the order would then depend on where the arrays lie in memory.
    """
    return _jit(function, fastmath={"contract", "reassoc"})


def _jit(function: _Function, **changes: Any) -> _Function:
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",  # Dividing by zero gives infinity or NaN, as in torch.
        "fastmath": {"contract"},  # With all flags, the compiler may assume that nothing is NaN.
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,  # Nothing is allocated, so no reference needs counting.
    }
    return cast(_Function, numba.njit(**options | changes)(function))


@cache
def argument_types(dispatcher: Any) -> tuple[Any, ...]:
    hints = get_type_hints(dispatcher.py_func, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def globals_used(dispatcher: Any) -> Iterator[Any]:
    """The kernels that it calls, and the constants that are compiled into it."""
    function = dispatcher.py_func
    return (
        function.__globals__[n] for n in function.__code__.co_names if n in function.__globals__
    )


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types([*map(_numba_type, get_args(hint))])
    fields = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types([*map(_numba_type, fields)], hint)
