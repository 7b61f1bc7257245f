"""Writing common kinds of object, which are no more than their parts, as a call that makes them."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

# It passes over __init__, since __post_init__ has already had its effect on the values.
_REBUILD = "(lambda o, parts: [o, *(object.__setattr__(o, *p) for p in parts.items())][0])"


def instance(value: Any, write: Callable[[Any], str]) -> str | None:
    """`write` gives the expression of a part."""
    kind = type(value)
    if is_dataclass(kind) or kind in (SimpleNamespace, Namespace):
        slots = fields(value) if is_dataclass(kind) else ()
        parts = {f.name: getattr(value, f.name) for f in slots if hasattr(value, f.name)}
        parts |= getattr(value, "__dict__", {})
        return f"{_REBUILD}({write(kind)}.__new__({write(kind)}), {write(parts)})"
    if not (call := _arguments(value)):
        return None
    keywords = [f"**{write(call[1])}"] if call[1] else []
    # A space's class is named by its package, whose files may be laid out otherwise on a worker.
    maker = f"__import__('gymnasium').spaces.{kind.__name__}" if _is_space(kind) else write(kind)
    return f"{maker}({', '.join([*map(write, call[0]), *keywords])})"


def _arguments(value: Any) -> tuple[list[Any], dict[str, Any]] | None:
    kind = type(value)
    if kind is partial:
        return [value.func, *value.args], value.keywords
    if kind in (staticmethod, classmethod):
        return [value.__func__], {}
    if kind is property:
        return [value.fget, value.fset, value.fdel], {}
    match kind.__name__ if _is_space(kind) else None:
        case "Box":
            return [_bound(value.low), _bound(value.high), value.shape, value.dtype.name], {}
        case "Discrete":
            return [int(value.n)], {"start": int(value.start)}
        case "MultiDiscrete":
            return [value.nvec, value.dtype.name], {"start": value.start}
        case "MultiBinary":
            return [value.n], {}
        case "Tuple":
            return [value.spaces], {}
        case "Dict":
            return [list(value.spaces.items())], {}  # As pairs, its keys keep their order.
    return None


def _is_space(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.spaces.")


def _bound(array: Any) -> Any:
    is_uniform = array.size and array.dtype.kind != "b" and (array == array.flat[0]).all()
    return array.flat[0].item() if is_uniform else array
