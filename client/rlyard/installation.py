"""How much of rlyard is installed, and the error for a call that needs more.

The `rlyard-client` wheel has only this package and the schemas. The `rlyard` wheel has every
package, but a machine that only serves the API may leave out the libraries for training.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from importlib.util import find_spec

from rlyard.errors import NotInstalledError
from rlyard.wire.transport import find_service

_WHEELS = ("rlyard", "rlyard-client")
_TRAINING_LIBRARIES = ("torch", "gymnasium", "numba")
_HOW_TO_INSTALL = "`pip install .` in rlyard's checkout, or `pip install git+URL` with its git URL"


def installed_version() -> str:
    """The version of whichever wheel is installed.

    Each wheel overwrites the other's files, so two of different versions get a warning.
    """
    found = {name: each.version for name in _WHEELS for each in [*distributions(name=name)][:1]}
    if len(set(found.values())) > 1:
        both = " and ".join(f"{name} {version}" for name, version in found.items())
        warnings.warn(
            f"{both} have overwritten each other's files. Uninstall both, and install one.",
            stacklevel=1,
        )
    return next(iter(found.values()), "unknown")


def require_training_libraries() -> None:
    """Raise NotInstalledError unless this machine can train. This imports nothing."""
    _require_full_wheel()
    if missing := [name for name in _TRAINING_LIBRARIES if not find_spec(name)]:
        raise NotInstalledError(
            "This install of rlyard can serve the API, but cannot train or load a policy: it "
            f"lacks {', '.join(missing)}. Use a worker's image, or run {_HOW_TO_INSTALL}."
        ) from None


@contextmanager
def explaining_failed_imports() -> Iterator[None]:
    """Turn a failed import into NotInstalledError, if a partial install is its cause."""
    try:
        yield
    except ModuleNotFoundError as error:
        _require_full_wheel()
        if (error.name or "").partition(".")[0] in _TRAINING_LIBRARIES:
            require_training_libraries()
        raise


def _require_full_wheel() -> None:
    if find_spec("rlyard_api"):
        return
    hint = "" if find_service() else " To use a service that is running, set RLYARD_URL."
    raise NotInstalledError(
        "Only rlyard-client is installed, which cannot train, load a policy or act as the "
        f"server.{hint} To install the rest, run `pip uninstall rlyard-client`, and then "
        f"{_HOW_TO_INSTALL}."
    ) from None
