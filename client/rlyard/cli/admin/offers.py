"""The options that give a worker its tags and secrets."""

from collections.abc import Callable
from typing import Annotated

import typer

from rlyard_schemas.spec.machine import check_tag, check_variable_name


def _words(given: list[str] | None) -> list[str]:
    return [word.strip() for word in ",".join(given or ()).split(",") if word.strip()]


def _checked(word: str, check: Callable[[str], str]) -> str:
    try:
        return check(word)
    except ValueError as error:
        raise typer.BadParameter(f"{error}, not {word!r}") from None


def _tags(given: list[str] | None) -> list[str]:
    return [_checked(word, check_tag) for word in _words(given)]


def _secrets(given: list[str] | None) -> list[str]:
    if any("=" in word for word in _words(given)):
        raise typer.BadParameter(
            "give only the name, and set its value in the worker's environment"
        )
    return [_checked(word, check_variable_name) for word in _words(given)]


Tags = Annotated[
    list[str] | None,
    typer.Option(
        "--tag",
        metavar="TAG",
        envvar="RLYARD_TAGS",
        callback=_tags,
        help="What this machine has, for resources.tags to ask for. Repeatable.",
    ),
]
Secrets = Annotated[
    list[str] | None,
    typer.Option(
        "--secret",
        metavar="NAME",
        envvar="RLYARD_SECRETS",
        callback=_secrets,
        help="A variable that a job gets only if env.secrets names it. Repeatable.",
    ),
]
