"""Finding the user's own environments, wrappers and networks."""

import importlib
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, chdir, nullcontext
from dataclasses import dataclass, replace
from difflib import get_close_matches
from operator import attrgetter
from os import PathLike
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle
import gymnasium as gym

from rlyard_schemas.spec.job import EnvSpec

_NOT_LIBRARY_CODE = re.compile(
    r"\..*|tests?|test_.*|setup\.py|conftest\.py|site-packages|.*\..*\.py"
)
_roots_in_use: list[Path] = []


class NotFoundError(LookupError):
    """An entry point names nothing. This is no exception from inside the user's code."""


@dataclass(frozen=True)
class UserCode:
    """Where the code that a spec names comes from. Each factory stands in for an entry point."""

    folder: Path | None = None
    env_factory: Callable[..., Any] | None = None
    encoder: Callable[..., Any] | None = None
    may_import: bool = True
    registration: Any = None  # An id's entry in Gymnasium's registry, for a child that lacks it.

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (cloudpickle.dumps(vars(self)),)  # Lambdas must reach our own children.

    def can_leave_process(self, spec: EnvSpec) -> bool:
        """Whether a child is sure to be able to make the environment.

        It is not if a class holds a lock, say, or is named in a script that may have no guard.
        """
        travelling = self.with_registration(spec.id)
        try:
            travelling.__reduce__()
        except (TypeError, PicklingError):
            return False
        return not travelling.needs_main(spec)

    def with_registration(self, env_id: str | None) -> "UserCode":
        """A script may register an id where no child's import would."""
        return replace(self, registration=None if self.folder else gym.registry.get(env_id or ""))

    def needs_main(self, spec: EnvSpec) -> bool:
        """Whether the environment is found by a name in the main script."""
        names = [each.name for each in spec.wrappers]
        names += (
            [] if self.env_factory else [spec.name, getattr(self.registration, "entry_point", "")]
        )
        return any(str(name).startswith("__main__:") for name in names)

    def named_in(self, spec: Mapping[str, Any]) -> Mapping[str, Any]:
        """Fill in the entry points that the factories stand in for."""
        for block, factory in (("env", self.env_factory), ("network", self.encoder)):
            given = spec.get(block) or {} if factory else None
            if isinstance(given, Mapping) and not given.get("id"):
                name = re.sub(r"\W", "", getattr(factory, "__name__", type(factory).__name__))
                module = getattr(factory, "__module__", None) or "__main__"
                spec = {**spec, block: {"entry_point": f"{module}:{name}", **given}}
        return spec

    def in_folder(self) -> AbstractContextManager[None]:
        """Where relative paths lead as they do in a job."""
        return chdir(self.folder) if self.folder else nullcontext()

    def load(self, entry_point: str) -> Any:
        name, _, attribute = entry_point.partition(":")
        self._require_leave(entry_point)
        module = self._import(name)
        try:
            return attrgetter(attribute)(module)
        except AttributeError:
            nearest = get_close_matches(attribute, dir(module), n=1)
            hint = f" Did you mean {nearest[0]}?" if nearest else ""
            raise NotFoundError(f"The module {name} has no {attribute}.{hint}") from None

    def register(self, env_id: str) -> str:
        """Import what registers an id, and return the id without its module."""
        module, _, env_id = env_id.rpartition(":")
        if self.registration:
            gym.registry.setdefault(env_id, self.registration)
        if module and not (module in sys.modules and self.folder is None):
            self._require_leave(f"{module}:{env_id}")
            self._import(module)
        elif not module:
            for candidate in self._registrars(env_id):
                self._import(candidate)
                if env_id in gym.registry:
                    break
        return env_id

    def _require_leave(self, entry_point: str) -> None:
        if not self.may_import:
            raise ImportError(
                f"This policy needs {entry_point}, and a policy file never imports code. If you "
                "trust it, pass its folder or class to load_policy as code=, or code=True if "
                "installed."
            )

    def _roots(self) -> list[Path]:
        roots = [self.folder, self.folder / "src"] if self.folder else []
        return [root for root in roots if root.is_dir()]

    def _import(self, name: str) -> Any:
        _put_on_path(self._roots())
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            self._refuse_shadowed(name)
            raise NotFoundError(self._missing(name)) from None
        self._refuse_shadowed(name)
        return module

    def _refuse_shadowed(self, name: str) -> None:
        top = name.partition(".")[0]
        files = (
            root / each for root in self._roots() for each in (f"{top}.py", f"{top}/__init__.py")
        )
        if any(map(Path.exists, files)) and not _comes_from(sys.modules.get(top), self._roots()):
            raise NotFoundError(
                f"Your {top} has the name of a module that is already in use. Rename it."
            )

    def _missing(self, name: str) -> str:
        if self.folder is None:
            return (
                f"There is no module {name}. Send its folder with --code, or install the module "
                f"{name.removesuffix('.py')} where the worker runs. Name it without .py."
            )
        known = [module for module, _ in self._modules()]
        ending = [
            module
            for module in known
            if f".{name}".endswith(f".{module}") or module.endswith(f".{name}")
        ]
        nearest = ending or get_close_matches(name, known, n=1)
        hint = (
            f"Did you mean {nearest[0]}?"
            if nearest
            else f"It has: {', '.join(known[:20]) or 'none'}."
        )
        return f"Your code has no module {name}. {hint}"

    def _modules(self) -> Iterator[tuple[str, Path]]:
        """Outermost first."""
        roots = self._roots()
        for path in sorted(
            roots[0].rglob("*.py") if roots else [], key=lambda p: (len(p.parts), p)
        ):
            relative = path.relative_to(roots[-1] if roots[-1] in path.parents else roots[0])
            if not any(map(_NOT_LIBRARY_CODE.fullmatch, relative.parts)):
                yield ".".join(relative.with_suffix("").parts).removesuffix(".__init__"), path

    def _registrars(self, env_id: str) -> list[str]:
        """Only files that call `register` are imported, since others may be scripts."""
        texts = {module: path.read_bytes() for module, path in self._modules()}
        calling = [module for module, text in texts.items() if re.search(rb"\bregister\s*\(", text)]
        naming = [module for module in calling if env_id.encode() in texts[module]]
        return naming or (
            [] if env_id in gym.registry else [m for m in calling if b"gym" in texts[m]]
        )


def folder_of(code: str | PathLike[str] | None) -> Path | None:
    if code is None:
        return None
    if not (folder := Path(code).expanduser().resolve()).is_dir():
        raise NotADirectoryError(20, "code must be a folder", str(code))
    return folder


def _revive(fields: bytes) -> UserCode:
    return UserCode(**cloudpickle.loads(fields))


def _comes_from(module: Any, roots: list[Path]) -> bool:
    """Whether one of these folders is the entry of `sys.path` that a module was found in."""
    origin = getattr(getattr(module, "__spec__", None), "origin", None)
    top = getattr(module, "__name__", "").partition(".")[0]
    return isinstance(origin, str) and any(
        origin == str(root / f"{top}.py") or origin.startswith(f"{root / top}/") for root in roots
    )


def _put_on_path(roots: list[Path]) -> None:
    """An earlier folder's modules are forgotten, since two projects may each have an `env.py`."""
    if not roots or roots == _roots_in_use:
        return
    for name, module in list(sys.modules.items()):
        if _comes_from(module, _roots_in_use):
            del sys.modules[name]
    others = [entry for entry in sys.path if Path(entry) not in (*_roots_in_use, *roots)]
    # After the standard library, or a stray `profile.py` would break torch's later imports.
    library = sysconfig.get_path("stdlib")
    at = others.index(library) + 1 if library in others else 0
    sys.path[:] = [*others[:at], *map(str, roots), *others[at:]]
    _roots_in_use[:] = roots
    importlib.invalidate_caches()
