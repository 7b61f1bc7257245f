"""Telling the user's own modules, which travel as files, from installed ones, which do not."""

import ast
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Any

from rlyard.source.names import imported_in
from rlyard.upload.bundles import files_in

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
# A job must use the worker's own, even if they are installed from a checkout here.
_WORKERS_OWN = {"torch", "numpy", "gymnasium", "rlyard", "rlyard_core", "rlyard_schemas"}


def home_of(value: Any) -> tuple[str, str] | None:
    """The module from which another process can import it, and its name there."""
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    module = getattr(value, "__module__", None)
    if isinstance(name, str) and module not in (None, "__main__", "__mp_main__"):
        with suppress(KeyError, AttributeError):
            if sys.modules[module].__spec__ and attrgetter(name)(sys.modules[module]) is value:
                return module, name
    return None


def own_files(modules: Iterable[str]) -> dict[str, Path]:
    """The files of those that are not installed, and of what they import, by names in a bundle."""
    files: dict[str, Path] = {}
    waiting, seen = list(modules), {"__main__", *sys.stdlib_module_names, *_WORKERS_OWN}
    while waiting:
        if (top := waiting.pop().partition(".")[0]) not in seen:
            seen.add(top)
            files |= (found := _files_of(top))
            for path in found.values():
                if path.suffix == ".py":
                    with suppress(SyntaxError, ValueError):
                        waiting += imported_in(ast.parse(path.read_bytes()))
    return files


def _files_of(top: str) -> dict[str, Path]:
    try:
        spec = find_spec(top)
    except ValueError:  # It was made by a program, and has no file.
        return {}
    if spec and spec.submodule_search_locations:
        folders = filter(_is_own, map(Path, spec.submodule_search_locations))
        return {f"{top}/{k}": v for folder in folders for k, v in files_in(folder).items()}
    if spec and spec.origin and _is_own(path := Path(spec.origin)):
        return {top + "".join(path.suffixes): path.absolute()}
    return {}


def _is_own(path: Path) -> bool:
    is_there = path.is_file() or (path.is_dir() and any(path.rglob("*.py")))
    return not _INSTALL_FOLDERS.intersection(path.parts) and is_there
