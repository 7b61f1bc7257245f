"""Loading a policy, and torch with it, only when asked."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlyard_core import Policy


def load_policy(path: str | PathLike[str], *, code: str | PathLike[str] | bool = False) -> "Policy":
    """Read a downloaded policy. This runs no code from the file, and by default imports none.

    A policy with your own network, or `make_env` for your own environment, needs `code`: the
    folder that the job was sent, or True if its modules are installed.
    """
    import rlyard_core

    return rlyard_core.load_policy(path, code=code)
