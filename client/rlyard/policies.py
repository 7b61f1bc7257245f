"""Loading a policy, and torch with it, only when asked."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlyard.installation import explaining_failed_imports
from rlyard.source.staging import Folder, Stage, prefer_imported_modules

if TYPE_CHECKING:
    from rlyard_core import Policy

Code = Folder | bool | Callable[..., Any] | Sequence[Folder | Callable[..., Any]]

SENT_FOLDERS: dict[str, Path] = {}  # The bundles that this process has uploaded, by their ids.


def load_policy(path: str | PathLike[str], *, code: Code = False) -> "Policy":
    """Read a downloaded policy. This runs no code from the file, and by default imports none.

    A policy with your own network, or `make_env` for your own environment, needs `code`: the
    folder, class or function that the job was sent, a list if it was sent several, or True if its
    modules are installed.
    """
    with explaining_failed_imports():
        import rlyard_core

    if not isinstance(folder := _folder_with(code), bool):
        prefer_imported_modules(folder)
    return rlyard_core.load_policy(path, code=folder)


def _folder_with(code: Code) -> Folder | bool:
    if isinstance(code, bool | str | PathLike):
        return code
    if not code:
        return False
    stage, folder = Stage(), None
    for each in [code] if callable(code) else code:
        if isinstance(each, str | PathLike):
            folder = each
        else:
            stage.entry_point(each, ("code",))
    return stage.folder(folder) or True
