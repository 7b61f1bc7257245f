"""Which names a definition takes from around it."""

import __future__

import ast
import dis
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, ModuleType

from rlyard.source.definitions import FUNCTIONS, Definition, bound_in

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_EVERY_MODULES_OWN = {"__name__", "__file__", "__doc__", "__annotations__"}


@dataclass
class Globals:
    """The globals that it reads as it is defined, those that it reads later, and those it sets."""

    at_once: set[str] = field(default_factory=set)
    later: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)


def postpones_annotations(definition: Definition) -> bool:
    return definition.namespace.get("annotations") is __future__.annotations


def globals_of(definition: Definition) -> Globals:
    flags = __future__.annotations.compiler_flag if postpones_annotations(definition) else 0
    found = Globals()
    code = compile(ast.unparse(definition.node), "", "exec", flags, dont_inherit=True)
    _scan(code, found, runs_at_once=True)
    # Dataclasses and the like look up the names in a field's annotation, even if it is postponed.
    for node in definition.node.body if isinstance(definition.node, ast.ClassDef) else ():
        if isinstance(node, ast.AnnAssign):
            names = {each.id for each in ast.walk(node.annotation) if isinstance(each, ast.Name)}
            found.later |= names & definition.namespace.keys()
    return found


def closure_variables(definition: Definition) -> set[str]:
    """The variables of enclosing functions that it uses, other than its own name."""
    own = {"__class__", "__classdict__", getattr(definition.node, "name", "")}
    if free := {n for each in definition.functions for n in each.__code__.co_freevars} - own:
        return free
    enclosing = {
        name
        for outer in ast.walk(definition.cell.tree)
        if isinstance(outer, FUNCTIONS) and outer is not definition.node
        if definition.node in ast.walk(outer)
        for part in (outer.args, *outer.body)
        for name in bound_in(part)
    }
    return (enclosing & globals_of(definition).at_once) - own


def submodules_of(definition: Definition) -> Iterator[str]:
    """Those that it reaches through a package, as `scipy.signal`, and that may need importing."""
    for node in ast.walk(definition.node):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            package = definition.namespace.get(first)
            if isinstance(package, ModuleType):
                name = f"{package.__name__}.{rest}"
                if getattr(sys.modules.get(name), "__name__", None) == name:
                    yield name


def imported_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _scan(code: CodeType, found: Globals, runs_at_once: bool) -> None:
    """Bytecode has settled every question of scope, but for the order within a class's body."""
    read, bound = found.at_once if runs_at_once else found.later, set(_EVERY_MODULES_OWN)
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            bound.add(step.argval)
        elif step.opname == "STORE_GLOBAL":
            found.assigned.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"):
            read.update({step.argval} - bound)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            is_function = inner.co_flags & inspect.CO_OPTIMIZED
            is_called_later = is_function and inner.co_name not in _COMPREHENSIONS
            _scan(inner, found, runs_at_once and not is_called_later)
