"""What the text of the code that travels shows about the state that it reads and changes."""

import ast
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rlyard.source.definitions import FUNCTIONS

_READS_VARIABLE = re.compile(
    r"(?:environ\[|environ\.get\(|getenv\()'(\w+)'(?!\] = )|'(\w+)'(?: not)? in (?:os\.)?environ"
)
_SETS_VARIABLE = re.compile(r"environ\['(\w+)'\] = ")
_EVERY_MACHINES_OWN = {"HOME", "PATH", "PWD", "TMPDIR", "USER"}
_READING_METHODS = {"get", "items", "keys", "values", "copy"}


class Usage:
    def __init__(self, written: str, files: Mapping[str, str]) -> None:
        """`files` has the path of each of the user's own modules."""
        trees = {"": ast.parse(written)}
        for module, file in files.items():
            with suppress(SyntaxError, ValueError):
                trees[module] = ast.parse(Path(file).read_bytes())
        self._text = "\n".join(map(ast.unparse, trees.values()))
        # What a module takes from an installed one, such as `stdout`, is this process's own.
        self.borrowed = {
            (module, alias.asname or alias.name)
            for module in files.keys() & trees.keys()
            for node in ast.walk(trees[module])
            if isinstance(node, ast.ImportFrom) and not (node.level or node.module in files)
            for alias in node.names
        }
        calls = (node for node in ast.walk(trees[""]) if isinstance(node, ast.Call))
        self.looks_up_globals = any(ast.unparse(call) == "globals()" for call in calls)
        self._assigned: set[str] = set()
        self._called: set[str] = set()
        for function in (n for tree in trees.values() for n in ast.walk(tree)):
            for node in ast.walk(function) if isinstance(function, FUNCTIONS) else ():
                self._note(node)

    def may_change(self, path: str, value: object) -> bool:
        """Whether just running the code may have changed it, as with a counter or a cache."""
        name = path.rpartition(".")[2]
        return name in self._assigned or (name in self._called and not hasattr(value, "shape"))

    def variables(self) -> set[str]:
        """The environment variables that it reads, and that are set in this process."""
        read = {"".join(groups) for groups in _READS_VARIABLE.findall(self._text)}
        own = {*_SETS_VARIABLE.findall(self._text), *_EVERY_MACHINES_OWN}
        return (read & os.environ.keys()) - own

    def env_ids(self) -> list[str]:
        """The ids in Gymnasium's registry that it names, unless it may register them itself."""
        if re.search(r"\bregister\((?:id=)?f?'", self._text):
            return []
        registry = getattr(sys.modules.get("gymnasium"), "registry", ())
        return [name for name in registry if repr(name) in self._text]

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Global(names):
                self._assigned.update(names)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                self._assigned.update(_names_in(node))
            case ast.Call(ast.Attribute(owner, method)) if method not in _READING_METHODS:
                self._called.update(_names_in(owner))
            case ast.Call(ast.Name("next"), [iterator, *_]):
                self._called.update(_names_in(iterator))


def _names_in(node: ast.expr) -> list[str]:
    """Of `self.rows[key].size`, they are self, rows and size."""
    match node:
        case ast.Attribute(owner, name):
            return [*_names_in(owner), name]
        case ast.Subscript(owner):
            return _names_in(owner)
    return [node.id] if isinstance(node, ast.Name) else []
