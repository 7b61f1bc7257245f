"""Finding the statement that made a class or a function.

`inspect.getsource` cannot find a notebook's classes, and takes a script's first of a name.
"""

import ast
import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from rlyard.source.cells import Cell, Namespace, cell_named, cells_of

Node = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Definition:
    node: Node
    cell: Cell
    namespace: Namespace
    functions: list[FunctionType]  # The function itself, or the class's methods, undecorated.

    def text(self, name: str) -> str:
        """As it was written, if it can stand alone so. `name` is given to a lambda."""
        node = self.node
        if isinstance(node, ast.Lambda):
            return f"{name} = {ast.unparse(node)}"
        if node.col_offset:
            return ast.unparse(node)
        return "\n".join(self.cell.text.split("\n")[_first_line(node) - 1 : node.end_lineno])


def find_class(cls: type, namespace: Namespace) -> Definition | None:
    """A method tells just where it was written. With none, it is the latest that looks the same."""
    methods = [
        function
        for member in vars(cls).values()
        for function in _functions_in(member)
        if function.__code__.co_qualname.rpartition(".")[0] == cls.__qualname__
    ]
    for method in methods:
        if cell := cell_named(method.__code__.co_filename, method.__globals__):
            for node in _classes_in(cell, cls.__name__):
                if node.lineno <= method.__code__.co_firstlineno <= (node.end_lineno or 0):
                    return Definition(node, cell, method.__globals__, methods)
    if any(not method.__code__.co_filename.startswith("<string>") for method in methods):
        return None
    found = [(n, cell) for cell in cells_of(namespace) for n in _classes_in(cell, cls.__name__)]
    if not found:
        return None
    node, cell = min(found, key=lambda each: _differences(each[0], cls))
    return Definition(node, cell, namespace, [])


def find_function(value: object, name: str | None) -> Definition | None:
    """`value` may be what decorators have made of the function called `name`."""
    functions = _functions_in(value)
    names = (name, getattr(value, "__name__", None))
    named = [each for each in functions if each.__code__.co_name in names]
    for function in sorted(named, key=lambda each: each.__code__.co_name != name):
        if cell := cell_named(function.__code__.co_filename, function.__globals__):
            node = _function_node(cell, function.__code__)
            # A wrapper that was put on by a call, and not with @, is in no definition.
            if node and (function is value or getattr(node, "decorator_list", None)):
                return Definition(node, cell, function.__globals__, [function])
    return None


def members_of(node: ast.ClassDef) -> dict[str, ast.AST | None]:
    """What the body of a class binds: each name's definition, or the expression of its value."""
    members: dict[str, ast.AST | None] = {}
    for statement in node.body:
        match statement:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                members[name] = statement
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                members[name] = value
            case _:
                members |= dict.fromkeys(bound_in(statement))
    return members


def bound_in(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds in its own scope."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Name(name, ast.Store()) | ast.arg(name):
            yield name
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case ast.Lambda() | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from bound_in(child)


def _functions_in(value: Any, depth: int = 6) -> list[FunctionType]:
    """Itself, and those that it wraps."""
    inner: list[Any] = []
    if isinstance(value, FunctionType):
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # It is empty.
                inner.append(cell.cell_contents)
    elif isinstance(value, classmethod | staticmethod):
        inner.append(value.__func__)
    elif isinstance(value, property):
        inner.append(value.fget)
    if (callable(value) or inspect.ismethoddescriptor(value)) and not isinstance(value, type):
        inner += getattr(value, "__dict__", {}).values()
    wrapped = [found for each in inner if depth for found in _functions_in(each, depth - 1)]
    return [value, *wrapped] if isinstance(value, FunctionType) else wrapped


def _classes_in(cell: Cell, name: str) -> list[ast.ClassDef]:
    """The last first."""
    found = [n for n in ast.walk(cell.tree) if isinstance(n, ast.ClassDef) and n.name == name]
    return sorted(found, key=lambda node: -node.lineno)


def _differences(node: ast.ClassDef, cls: type) -> int:
    members = members_of(node)
    present = {*vars(cls), *inspect.get_annotations(cls)}
    count = len(members.keys() ^ present)
    count += len(set(map(_last_word, node.bases)) ^ {each.__name__ for each in cls.__bases__})
    defaults = getattr(cls, "_field_defaults", {})  # A named tuple's.
    for name, written in members.items():
        value = defaults.get(name, getattr(cls, name, None))
        with suppress(ValueError, TypeError):
            literal = ast.literal_eval(written) if isinstance(written, ast.expr) else value
            count += repr(literal) != repr(getattr(value, "_value_", value))
    return count


def _last_word(node: ast.expr) -> str:
    return ast.unparse(node).partition("[")[0].rpartition(".")[2]


def _function_node(cell: Cell, code: CodeType) -> Node | None:
    found: Node | None = None
    for node in ast.walk(cell.tree):  # Outermost first.
        if isinstance(node, FUNCTIONS):
            if (node.name, _first_line(node)) == (code.co_name, code.co_firstlineno):
                return node
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            found = node if code.co_name == "<lambda>" and _is_in(code, node.body) else found
    return found


def _is_in(code: CodeType, body: ast.expr) -> bool:
    """Tells the lambdas of one line apart."""
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [each for each in code.co_positions() if each[3]]  # Bookkeeping has no width.
    return any(first <= (line or 0, column or 0) < last for line, _, column, _ in spans)


def _first_line(node: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno
