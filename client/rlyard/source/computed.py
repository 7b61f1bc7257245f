"""The parts of a definition that a call made when it ran.

They travel as values. A random one could match in a rehearsal by chance, and not in the job.
"""

import ast
from abc import ABCMeta
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from rlyard.source.definitions import bound_in


def computed_parts(path: str, value: Any, node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Each part's path and value. `node` defines `value`, and `path` reaches it."""
    if isinstance(node, ast.ClassDef) and type(value) in (type, ABCMeta):
        yield from _attributes(path, value, node)
    elif isinstance(node, ast.FunctionDef) and type(value) is FunctionType:
        yield from _defaults(path, value, node.args)


def _attributes(path: str, cls: type, node: ast.ClassDef) -> Iterator[tuple[str, Any]]:
    computed: set[str] = set()
    from_file = {"__file__"}  # These must differ in the job, where the file lies elsewhere.
    for statement in node.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            name = statement.name
            yield from computed_parts(f"{path}.{name}", vars(cls).get(name), statement)
        elif _names_in(statement) & from_file:
            from_file.update(bound_in(statement))
        elif _has_call(statement) or _names_in(statement) & computed:
            computed.update(bound_in(statement))
    for name, value in vars(cls).items():
        if name in computed - from_file and not name.startswith("__"):
            yield f"{path}.{name}", value


def _defaults(
    path: str, function: FunctionType, written: ast.arguments
) -> Iterator[tuple[str, Any]]:
    given = zip(written.defaults, function.__defaults__ or (), strict=False)
    for index, (default, value) in enumerate(given):
        if _is_computed(default):
            yield f"{path}.__defaults__[{index}]", value
    values = function.__kwdefaults__ or {}
    for argument, keyword in zip(written.kwonlyargs, written.kw_defaults, strict=True):
        if keyword and _is_computed(keyword) and argument.arg in values:
            yield f"{path}.__kwdefaults__[{argument.arg!r}]", values[argument.arg]


def _is_computed(node: ast.AST) -> bool:
    return _has_call(node) and "__file__" not in _names_in(node)


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
