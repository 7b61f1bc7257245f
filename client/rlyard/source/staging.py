"""Turning the classes and functions in a job into entry points, and a folder that has them."""

import filecmp
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping
from functools import cache
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from rlyard.errors import InvalidRequestError
from rlyard.source.literals import NotPlainError
from rlyard.source.modules import home_of, own_files
from rlyard.source.rehearsal import IN_REHEARSAL, rehearse
from rlyard.source.writer import MODULE, CannotTravelError, ModuleWriter
from rlyard.upload.bundles import files_in
from rlyard_schemas.errors import FieldProblem, Problem, SpecError

Folder = str | PathLike[str]
_Path = tuple[str | int, ...]

# Where a spec names code. Some blocks may be given as just that name.
_ENTRY_POINTS = {
    ("env", "entry_point"),
    ("env", "wrappers", "name"),
    ("env", "fmu", "reward"),
    ("env", "fmu", "terminate"),
    ("network", "entry_point"),
    ("policies", "entry_point"),
}
_SHORT_FORMS = {
    ("env",): "entry_point",
    ("env", "wrappers"): "name",
    ("network",): "entry_point",
    ("policies",): "entry_point",
}


class Stage:
    """Gathers the code of one job."""

    def __init__(self) -> None:
        if IN_REHEARSAL in os.environ:
            raise RuntimeError('It submits as it is imported. Use `if __name__ == "__main__":`.')
        self._writer = ModuleWriter()
        self._named_at: _Path = ()
        self._variables: set[str] | None = None  # Those that the job sets, if there is a job.
        self._written_for: _Path | None = None

    @property
    def has_source(self) -> bool:
        return self._written_for is not None

    def name_code_in(self, value: Any, path: _Path = ()) -> Any:
        """A copy of a spec, with `module:name` in place of each class and function."""
        place = tuple(part for part in path if isinstance(part, str))
        if path[:1] == ("policies",):  # Less the name that the user gave one.
            place = ("policies", *map(str, path[2:]))
        self._variables = self._variables or set()
        if place in (("env", "variables"), ("env", "secrets")) and isinstance(value, Collection):
            self._variables.update(map(str, value))
        if isinstance(value, Mapping):
            return {key: self.name_code_in(each, (*path, key)) for key, each in value.items()}
        if isinstance(value, list | tuple) and place == ("env", "wrappers"):
            return [self.name_code_in(each, (*path, i)) for i, each in enumerate(value)]
        if not (callable(value) or hasattr(value, "reset")):  # An instance is refused by name.
            return value
        if place in _SHORT_FORMS:
            return {_SHORT_FORMS[place]: self.entry_point(value, path)}
        return self.entry_point(value, path) if place in _ENTRY_POINTS else value

    def entry_point(self, value: Callable[..., Any], path: _Path) -> str:
        self._named_at = self._named_at or path
        if home := home_of(value):
            self._writer.modules.add(home[0])
            return ":".join(home)
        self._written_for = self._written_for or path
        try:
            return f"{MODULE}:{self._writer.add(value)}"
        except CannotTravelError as error:
            raise refusal(path, str(error)) from None
        except NotPlainError as error:
            detail = (
                f"is {error}, which cannot travel as source. Give the class itself, or a function "
                "that makes it, and any arguments in kwargs."
            )
            raise refusal(path, detail) from None

    def folder(self, code: Folder | None) -> Folder | None:
        """`code`, or a folder with its files and more. That lasts as long as this process."""
        if not (self.has_source or own_files(self._writer.modules)):
            return code
        try:
            rehearse(self._writer, self._variables)
        except CannotTravelError as error:
            raise refusal(self._written_for or self._named_at, str(error)) from None
        files = own_files(self._writer.modules)
        given = {} if code is None else files_in(Path(code).expanduser())
        files = {name: path for name, path in files.items() if f"src/{name}" not in given} | given
        folder = Path(tempfile.mkdtemp(dir=_temporary().name))
        if self._written_for:
            if f"{MODULE}.py" in files:
                detail = f"travels as {MODULE}.py, and your code has such a file. Rename that."
                raise refusal(self._written_for, detail)
            (folder / f"{MODULE}.py").write_text(self._writer.text(), "utf-8")
        for name, path in files.items():
            _link(path, folder / name)
        return folder


def prefer_imported_modules(folder: Folder) -> None:
    """Take out of a staged folder the modules that this process has from the user's own.

    A policy that is loaded from it would otherwise find two modules of one name, and refuse.
    """
    if not Path(folder).is_relative_to(staging := _temporary().name):
        return
    for name, module in list(sys.modules.items()):
        places = product((".", "src"), (f"{name}.py", f"{name}/__init__.py"))
        for file in filter(Path.exists, (Path(folder, *place) for place in places)):
            origin = Path(getattr(module, "__file__", None) or staging)
            if not origin.is_relative_to(staging) and filecmp.cmp(origin, file):
                file.unlink()


def refusal(path: _Path, detail: str) -> InvalidRequestError:
    return InvalidRequestError(Problem.of(SpecError(FieldProblem.at(path, detail))))


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="rlyard-code-", ignore_cleanup_errors=True)


def _link(file: Path, link: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(file)
    except OSError:  # Windows allows it only to some.
        shutil.copy(file, link)
