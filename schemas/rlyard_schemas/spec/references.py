"""How a version of a named policy is written: `name`, `name@3` or `name@alias`."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from rlyard_schemas.spec.fields import TEXT

MAX_VERSION = 10**9
LATEST = "latest"

_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_RULE = "must be up to 100 letters, digits, dots, dashes and underscores, from a letter or digit"


def _name(text: str) -> str:
    if not _WORD.fullmatch(text):
        raise ValueError(_RULE)
    return text


def _alias(text: str) -> str:
    if _name(text).isdigit() or text == LATEST:
        raise ValueError(f"must be neither a number nor {LATEST}, which name versions")
    return text


class Reference(NamedTuple):
    """With neither a `version` nor an `alias`, it means the latest version."""

    name: str
    version: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        """Raises ValueError."""
        name, at, which = (part.strip() for part in text.partition("@"))
        if not _WORD.fullmatch(name) or (at and not _WORD.fullmatch(which)):
            raise ValueError("must be name, name@3 or name@alias")
        if not which.isdigit():
            return cls(name, alias=None if which in ("", LATEST) else which)
        if not 1 <= int(which) <= MAX_VERSION:
            raise ValueError(f"must name a version from 1 to {MAX_VERSION:,}")
        return cls(name, version=int(which))

    def __str__(self) -> str:
        which = self.version or self.alias
        return f"{self.name}@{which}" if which else self.name


PolicyName = Annotated[str, TEXT, AfterValidator(_name)]
AliasName = Annotated[str, TEXT, AfterValidator(_alias)]
PolicyReference = Annotated[
    str, Field(max_length=210), TEXT, AfterValidator(lambda text: str(Reference.parse(text)))
]
