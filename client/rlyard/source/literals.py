"""Writing plain data as the expression that makes it."""

import logging
import math
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

MAX_ITEMS = 100_000  # More is data, which belongs in a file.


class NotPlainError(Exception):
    """Its text says what the value is, such as "an instance of DataFrame"."""


def refuse(value: object) -> str:
    raise NotPlainError(f"an instance of {type(value).__name__}")


def literal(value: Any, other: Callable[[Any], str] = refuse) -> str:
    """`other` writes the parts that are not plain data."""
    try:
        return _write(value, other)
    except RecursionError:
        raise NotPlainError(f"a {type(value).__name__} that holds itself") from None


def _write(value: Any, other: Callable[[Any], str]) -> str:
    kind = type(value)  # Exactly, since a subclass has behaviour of its own.
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if kind is complex:
        return f"complex('{value}')"
    if value is None or value is ... or kind in (bool, int, float, str, bytes, range):
        return repr(value)
    if kind in (tuple, list, set, frozenset, dict):
        return _container(value, other)
    if isinstance(value, PurePath):
        return f"__import__('pathlib').Path({value.as_posix()!r})"
    if isinstance(value, logging.Logger):
        return f"__import__('logging').getLogger({value.name!r})"
    return _numpy(value) or other(value)


def _container(value: Any, other: Callable[[Any], str]) -> str:
    if len(value) > MAX_ITEMS:
        raise NotPlainError(f"a {type(value).__name__} of more than {MAX_ITEMS:,} items")
    if isinstance(value, dict):
        pairs = [f"{_write(key, other)}: {_write(each, other)}" for key, each in value.items()]
        return f"{{{', '.join(pairs)}}}"
    items = [_write(each, other) for each in value]
    if isinstance(value, list):
        return f"[{', '.join(items)}]"
    if isinstance(value, tuple):
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    return f"{type(value).__name__}([{', '.join(sorted(items))}])"  # Sorted, for the bundle's id.


def _numpy(value: Any) -> str | None:
    if not (numpy := sys.modules.get("numpy")):
        return None
    is_scalar = isinstance(value, numpy.generic)
    if not (is_scalar or type(value) is numpy.ndarray) or value.dtype.kind not in "biufcU":
        return None
    if value.size > MAX_ITEMS:
        raise NotPlainError(f"an array of more than {MAX_ITEMS:,} items")
    array = f"__import__('numpy').array({literal(value.tolist())}, {str(value.dtype)!r})"
    if is_scalar:
        return f"{array}[()]"
    return array if value.size else f"{array}.reshape({value.shape})"
