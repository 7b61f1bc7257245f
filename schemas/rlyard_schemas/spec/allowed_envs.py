"""The installed environments that an operator lets callers use without the `code` scope.

An entry is `module:name`, and allows just that. With `*` in the name it is a pattern, which allows
only Gymnasium ids that end in a version. A worker looks those up in the registry, whereas it would
call any other name as an attribute of the module, and that might be anything the module imports.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator

_ENTRY = re.compile(r"[\w-]+(\.[\w-]+)*:[\w./*-]+")
_VERSIONED_ID = re.compile(r"[\w./-]+-v\d+")


def _entry(text: str) -> str:
    if not _ENTRY.fullmatch(text):
        raise ValueError("must list module:name, such as my_sims:Battery, or module:* for its ids")
    return text


AllowedEnv = Annotated[str, AfterValidator(_entry)]


def why_not_allowed(env: str, allowed: Sequence[str]) -> str | None:
    """For an `env.id` or an `env.entry_point` that names a module."""
    module, _, name = env.rpartition(":")
    names = [each.rpartition(":")[2] for each in allowed if each.rpartition(":")[0] == module]
    if not any(fnmatchcase(name, each) for each in names):
        return "RLYARD_ALLOWED_ENVS does not list it"
    if (name in names and "*" not in name) or _VERSIONED_ID.fullmatch(name):
        return None
    return "a pattern in RLYARD_ALLOWED_ENVS allows only ids that end in a version, such as -v0"
