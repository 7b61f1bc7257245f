"""Loading a policy, and torch with it, only when asked."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlyard_core import Policy


def load_policy(path: str | PathLike[str]) -> "Policy":
    """Read a downloaded policy. This runs no code from the file, and imports none that it names."""
    import rlyard_core

    return rlyard_core.load_policy(path)
