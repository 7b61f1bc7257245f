"""The text of a script, or of a notebook's cells, and what it imports."""

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from typing import Any, NamedTuple

Namespace = dict[str, Any]


class Cell(NamedTuple):
    """A notebook's cell, or a whole file."""

    text: str
    tree: ast.Module


def cell_named(filename: str, namespace: Namespace) -> Cell | None:
    """IPython keeps each cell that it has run in `linecache`, under a name of its own."""
    return _parse("".join(linecache.getlines(filename, namespace)))


def cells_of(namespace: Namespace) -> list[Cell]:
    """All that may have run in a namespace, the latest first."""
    history = namespace.get("_ih", ())  # IPython's, in which magics have become Python.
    # A cell has no time of modification. One that ran silently is in no history.
    cached = list(linecache.cache.values())
    fileless = [entry[2] for entry in cached if len(entry) == 4 and entry[1] is None]
    texts = [
        "".join(linecache.getlines(namespace.get("__file__") or "", namespace)),
        *reversed(history),
        *map("".join, reversed(fileless)),
    ]
    return list(filter(None, map(_parse, dict.fromkeys(texts))))


def import_of(name: str, namespace: Namespace, cells: list[Cell]) -> tuple[str, str] | None:
    """The module and the attribute, if a `from` import gave a global its present value."""
    for module, attribute in _from_imports(name, cells):
        with suppress(ImportError, KeyError, AttributeError):
            module = resolve_name(module, namespace.get("__package__"))
            if getattr(sys.modules[module], attribute) is namespace[name]:
                return module, attribute
    return None


def magic_around(name: str, namespace: Namespace) -> str | None:
    """The cell magic, such as `time`, of the latest cell that defines a class or function."""
    for text in reversed(namespace.get("_ih", ())):
        if re.search(rf"(class|def) +{re.escape(name)}\b", text):
            magic = re.match(r"get_ipython\(\)\.run_cell_magic\('(\w+)'", text)
            return magic[1] if magic else None
    return None


def _from_imports(name: str, cells: list[Cell]) -> Iterator[tuple[str, str]]:
    for node in (node for cell in cells for node in ast.walk(cell.tree)):
        if isinstance(node, ast.ImportFrom) and node.module != "__main__":
            for alias in node.names:
                if (alias.asname or alias.name) in (name, "*"):
                    yield "." * node.level + (node.module or ""), alias.name.replace("*", name)


def _parse(text: str) -> Cell | None:
    with suppress(SyntaxError, ValueError):
        return Cell(text, ast.parse(text)) if text else None
    return None
