"""Writing a module that holds some classes and functions, what they use, and nothing else."""

import ast
import builtins
import inspect
import re
import sys
from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from enum import Enum
from functools import partial
from operator import attrgetter
from types import ModuleType, NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from rlyard.source import names
from rlyard.source.cells import Cell, Namespace, cells_of, import_of, magic_around
from rlyard.source.computed import computed_parts
from rlyard.source.definitions import Definition, find_class, find_function
from rlyard.source.instances import instance
from rlyard.source.literals import NotPlainError, literal, refuse
from rlyard.source.modules import home_of
from rlyard.source.ordering import Statement, in_order
from rlyard.source.snapshots import Part

MODULE = "submitted"  # Policy files name it, so it never changes.


class CannotTravelError(Exception):
    """Its text names what cannot be written as source, and says what to do."""


class ModuleWriter:
    def __init__(self) -> None:
        self.modules: set[str] = set()  # Those that the module imports, at its top or later.
        self.values: dict[str, Any] = {}  # Its globals, as they are in this process.
        self.definitions: list[str] = []  # The globals that are classes and functions,
        self.data: list[str] = []  # and those that are written as expressions.
        self.file = f"{MODULE}.py"  # Or the script that it comes from.
        self._amendments: list[str] = []
        self._statements: dict[str, Statement] = {}
        self._preamble: set[str] = set()
        self._postpones_annotations = False
        self._undefined: dict[str, str] = {}  # Each with what uses it.
        self._assigned: set[str] = set()
        self._cells: dict[int, list[Cell]] = {}

    def add(self, value: Any) -> str:
        """Returns its name in the module. Raises NotPlainError if it has no definition."""
        namespace = _namespace_of(value)
        if type(value) is partial:
            self._bind(made := f"partial_{len(self.values)}", value, _namespace_of(value.func))
            return made
        name = next((k for k, v in namespace.items() if v is value and k[0] != "_"), None)
        return self._define(value, namespace, name)

    def amend(self, path: str, part: Part | None) -> bool:
        """End the module by setting a part, or deleting it if None. Returns whether it could."""
        if part is None:
            self._amendments.append(f"del {path}")
            return True
        before = {name: copy(each) for name, each in vars(self).items()}
        with suppress(NotPlainError, CannotTravelError):
            if part.is_settable and path not in self.definitions:
                namespace = _namespace_of(self.values[path.partition(".")[0]])
                text = self._expression(part.value, namespace, set())
                self._amendments.append(_assignment(path, text))
                return True
        vars(self).update(before)
        return False

    def text(self) -> str:
        for name, user in self._undefined.items():
            if name not in self._assigned:
                raise CannotTravelError(f"{user} uses {name}, which is not defined. Define it.")
        future = ["from __future__ import annotations"] * self._postpones_annotations
        ordered = [self._statements[name].text for name in in_order(self._statements)]
        return "\n\n".join([*future, *sorted(self._preamble), *ordered, *self._amendments]) + "\n"

    def _claim(self, name: str, value: Any) -> Statement | None:
        """The statement to fill in, unless the name has one."""
        if name not in self.values:
            self.values[name] = value
            return self._statements.setdefault(name, Statement())
        if self.values[name] is not value:
            raise CannotTravelError(_defined_twice(name))
        return None

    def _bring(self, name: str, namespace: Namespace, user: str) -> None:
        """Bind a global to the value that it has now."""
        if _is_builtin(name, namespace):
            return
        if name not in namespace:
            self._undefined.setdefault(name, user)
            return
        if name in self.values and self.values[name] is namespace[name]:
            return
        try:
            self._bind(name, namespace[name], namespace)
        except NotPlainError as error:
            raise CannotTravelError(_not_plain(f"{user} uses {name}", error)) from None

    def _bind(self, name: str, value: Any, namespace: Namespace) -> None:
        uses: set[str] = set()
        if not _is_data(value) and (found := self._import_of(name, namespace)):
            self.modules.add(found[0])
            text = f"from {found[0]} import {_aliased(found[1], name)}"
        elif isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            text = f"import {_aliased(value.__name__, name)}"
        elif twin := self._twin_of(value):
            text, uses = f"{name} = {twin}", {twin}
        elif _is_made_by_namedtuple(value):
            arguments = f"{value.__name__!r}, {value._fields}"
            defaults = self._expression([*value._field_defaults.values()], namespace, uses)
            text = (
                f"{name} = __import__('collections').namedtuple({arguments}, defaults={defaults})"
            )
        else:
            text = f"{name} = {self._expression(value, namespace, uses, name)}"
            if name not in self.values:
                self.data.append(name)
            if uses and type(value) in (dict, list, set):  # Their decorators may fill it.
                self._preamble.add(f"{name} = {type(value).__name__}()")
        if statement := self._claim(name, value):
            statement.text, statement.at_once = text, uses

    def _twin_of(self, value: Any) -> str | None:
        """Another name for the same mutable object, through which its changes must show."""
        twins = (name for name in self.data if self.values[name] is value)
        return None if isinstance(value, Hashable) else next(twins, None)

    def _import_of(self, name: str, namespace: Namespace) -> tuple[str, str] | None:
        if id(namespace) not in self._cells:
            self._cells[id(namespace)] = cells_of(namespace)
        return import_of(name, namespace, self._cells[id(namespace)])

    def _expression(
        self, value: Any, namespace: Namespace, uses: set[str], name: str | None = None
    ) -> str:
        """Adds the names that it reads to `uses`. `name` is the global that holds the value."""

        def refer(part: Any) -> str:
            if isinstance(part, Enum):
                return f"{refer(type(part))}({literal(part.value, refer)})"
            if (origin := get_origin(part)) and get_args(part):  # A type alias.
                generic = refer(Union if origin is UnionType else origin)
                arguments = [None if each is NoneType else each for each in get_args(part)]
                return f"{generic}[{literal(arguments, refer)[1:-1]}]"
            if home := home_of(part):
                self.modules.add(home[0])
                return f"__import__('importlib').import_module({home[0]!r}).{home[1]}"
            if text := instance(part, lambda each: literal(each, refer)):
                return text
            path = self._define(part, namespace, name if part is value else None)
            uses.add(path.partition(".")[0])
            return path

        return literal(value, refer)

    def _define(self, value: Any, namespace: Namespace, name: str | None) -> str:
        """Add the definition of a class or function. Returns the dotted name that reaches it."""
        if inspect.ismethod(value) and isinstance(value.__self__, type):
            return f"{self._define(value.__self__, namespace, None)}.{value.__name__}"
        if outer := _outer_class(value, namespace):
            return f"{self._define(outer, namespace, None)}.{value.__qualname__.partition('.')[2]}"
        if known := next((k for k, v in self.values.items() if v is value), None):
            return known
        definition = _definition_of(value, namespace, name)
        name = getattr(definition.node, "name", name or f"lambda_{len(self.values)}")
        if statement := self._claim(name, value):
            self._write(statement, name, value, definition)
        return name

    def _write(self, statement: Statement, name: str, value: Any, definition: Definition) -> None:
        if variables := sorted(names.closure_variables(definition)):
            raise CannotTravelError(
                f"{name} uses {', '.join(variables)} from the function around it, and a closure's "
                "variable cannot travel as source. Move it to the top level, or pass it in kwargs."
            )
        _check_bases(value, definition)
        used, namespace = names.globals_of(definition), definition.namespace
        statement.text, statement.at_once = definition.text(name), used.at_once
        statement.later = used.later - {name}
        self._assigned |= used.assigned
        self._postpones_annotations |= names.postpones_annotations(definition)
        self._preamble.update(f"import {each}" for each in names.submodules_of(definition))
        self.modules.update(names.imported_in(definition.node))
        for each in sorted(statement.at_once | statement.later):
            self._bring(each, namespace, name)
        self.definitions.append(name)
        self.file = namespace.get("__file__") or self.file
        for path, part in computed_parts(name, value, definition.node):
            with suppress(NotPlainError):
                statement.text += f"\n{_assignment(path, literal(part))}"


def _assignment(path: str, text: str) -> str:
    if item := re.fullmatch(r"(.*\.__defaults__)\[(\d+)\]", path):  # A tuple is set as a whole.
        whole, index = item[1], int(item[2])
        return f"{whole} = (*{whole}[:{index}], {text}, *{whole}[{index + 1}:])"
    return f"{path} = {text}"


def _namespace_of(value: Any) -> Namespace:
    module = sys.modules.get(getattr(value, "__module__", ""))
    return vars(module) if module else {}


def _definition_of(value: Any, namespace: Namespace, name: str | None) -> Definition:
    if isinstance(value, type):
        found = find_class(value, namespace)
    else:
        found = find_function(value, name) if callable(value) else None
    if found:
        return found
    if not (isinstance(value, type) or inspect.isfunction(value)):
        refuse(value)
    if magic := magic_around(value.__name__, namespace):
        raise CannotTravelError(
            f"{value.__name__} was defined under %%{magic}, which keeps no source. "
            "Run its definition in a cell without that magic."
        )
    raise CannotTravelError(
        f"The source of {name or value.__name__} cannot be found. Write it with `class` or `def` "
        "in a file or a notebook's cell, and not at Python's own prompt or through a call."
    )


def _check_bases(value: Any, definition: Definition) -> None:
    """A class keeps the base that it was made with, even if that base's cell is run again."""
    for base in definition.node.bases if isinstance(definition.node, ast.ClassDef) else ():
        if isinstance(base, ast.Name):
            now = definition.namespace.get(base.id)
            if isinstance(now, type) and (now is value or now not in value.__mro__):
                raise CannotTravelError(_defined_twice(base.id))


def _outer_class(value: Any, namespace: Namespace) -> type | None:
    first, _, rest = str(getattr(value, "__qualname__", "")).partition(".")
    with suppress(AttributeError):
        if isinstance(outer := namespace.get(first), type) and attrgetter(rest)(outer) is value:
            return outer
    return None


def _is_builtin(name: str, namespace: Namespace) -> bool:
    """IPython gives each notebook a wrapper of `open`."""
    if not hasattr(builtins, name):
        return False
    wrapped = getattr(namespace.get(name), "__wrapped__", None)
    return name not in namespace or wrapped is getattr(builtins, name)


def _is_data(value: Any) -> bool:
    try:
        return bool(literal(value))
    except NotPlainError:
        return False


def _is_made_by_namedtuple(value: Any) -> bool:
    is_named_tuple = isinstance(value, type) and "_fields" in vars(value)
    return is_named_tuple and value.__bases__ == (tuple,) and not inspect.get_annotations(value)


def _aliased(imported: str, name: str) -> str:
    return name if imported == name else f"{imported} as {name}"


def _defined_twice(name: str) -> str:
    return (
        f"Two different things called {name} are in use. If you have run its cell again, also run "
        "those that build on it. Otherwise, rename one."
    )


def _not_plain(subject: str, error: NotPlainError) -> str:
    return (
        f"{subject}, which holds {error} and cannot travel as source. Make it inside your class "
        "or function, or read it there from a file in a folder that you pass as code=."
    )
