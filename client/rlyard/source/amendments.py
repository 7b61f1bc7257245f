"""How a live class or function differs from what its definition would make if it ran again.

An attribute may have been set since, or a default computed from a global that has changed.
"""

import ast
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from rlyard.source.definitions import FUNCTIONS, Definition, members_of
from rlyard.source.literals import NotPlainError, literal


def amendments(value: Any, definition: Definition) -> Iterator[tuple[str, Any]]:
    """Each attribute to set after the definition, by its path, with its value."""
    node = definition.node
    if not isinstance(node, ast.ClassDef):
        yield from _defaults(value, node)
    elif type(value) in (type, ABCMeta):  # Any other metaclass has its own idea of attributes.
        members = members_of(node)
        for name, live in vars(value).items():
            if name not in members:
                may_be_a_decorators = node.decorator_list and not _differs(live, None)
                if not (name.startswith("_") or may_be_a_decorators):
                    yield name, live
            elif isinstance(written := members[name], FUNCTIONS):
                if live in definition.functions:
                    yield from ((f"{name}.{k}", v) for k, v in _defaults(live, written))
                elif not written.decorator_list:
                    yield name, live
            elif _differs(live, written) and not name.startswith("__"):
                yield name, live


def _defaults(
    function: Any, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
) -> Iterator[tuple[str, Any]]:
    if not isinstance(function, FunctionType) or getattr(node, "decorator_list", None):
        return
    for name, written in (
        ("__defaults__", node.args.defaults),
        ("__kwdefaults__", node.args.kw_defaults),
    ):
        uses_names = any(isinstance(n, ast.Name) for e in written if e for n in ast.walk(e))
        if uses_names and _differs(live := getattr(function, name), None):
            yield name, live


def _differs(live: Any, written: ast.AST | None) -> bool:
    """Whether it is plain data, and not just the literal that was written."""
    with suppress(NotPlainError):
        return literal(live) != (written and ast.unparse(written))
    return False
