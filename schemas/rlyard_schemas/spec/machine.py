"""What a job asks of the machine that it runs on: tags, variables and secrets."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from rlyard_schemas.spec.fields import ONE_OR_MORE, TEXT

SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# What stands for the worker's home folder in a value. As in a shell, `~` must begin a path.
HOME = re.compile(r"\$HOME\b|\$\{HOME\}|(?<![^:])~(?![^/:])")

_TAG = re.compile(r"\w[\w.:=/+-]{0,99}")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
_RESERVED = {
    "CUDA_VISIBLE_DEVICES": "the worker shares out its GPUs, by resources.device",
    "TMPDIR": "each job gets a folder that is deleted with it",
    "PYTHONHOME": "a job runs on the worker's Python",
    "PYTHONIOENCODING": "the log is read as UTF-8",
}


def check_tag(tag: str) -> str:
    """Returns it in lower case, so that a worker and a job need not agree on that."""
    if not _TAG.fullmatch(tag):
        raise ValueError("must be one word of letters, digits and _ . : = / + -, such as matlab")
    return tag.lower()


def check_variable_name(name: object) -> str:
    if not (isinstance(name, str) and _VARIABLE_NAME.fullmatch(name)):
        raise ValueError("must be a variable's name: letters, digits and _, with no digit first")
    if name.startswith("RLYARD_"):
        raise ValueError("must be a name outside RLYARD_*, which are the service's own")
    if reason := _RESERVED.get(name):
        raise ValueError(f"must be a variable that rlyard leaves to jobs ({reason})")
    return name


def own_folders(name: str, search_path: str) -> list[str]:
    """Its folders, less the `$PATH` with which a shell's user keeps those already there."""
    return [each for each in search_path.split(":") if each not in ("", f"${name}", f"${{{name}}}")]


def _check_search_paths(variables: dict[str, str]) -> dict[str, str]:
    for name in SEARCH_PATHS:
        for folder in own_folders(name, HOME.sub("/", variables.get(name, ""))):
            if unknown := re.search(r"\$[\w{(][^/]*|^~[^/]+", folder):
                raise ValueError(
                    f"must spell out {unknown[0]} in {name}, where only ~, $HOME and ${name} are "
                    "filled in, and a relative folder is in your code"
                )
    return variables


def _variable_value(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    if value is None:
        raise ValueError('must be text, a number, true or false ("" is empty)')
    if isinstance(value, str) and "\0" in value:
        raise ValueError("must not contain a null character")
    return value


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _not_a_variable_too(name: str, settings: ValidationInfo) -> str:
    if name in settings.data.get("variables", ()):
        raise ValueError("must be a name that env.variables does not set too")
    return name


_Tag = Annotated[str, AfterValidator(check_tag), TEXT]
_Name = Annotated[str, BeforeValidator(check_variable_name)]
_Value = Annotated[
    str,
    Field(max_length=10_000),
    BeforeValidator(_variable_value, json_schema_input_type=str | float | bool),
]
_Secret = Annotated[_Name, AfterValidator(_not_a_variable_too)]

Tags = Annotated[tuple[_Tag, ...], Field(max_length=20), AfterValidator(_distinct), ONE_OR_MORE]
Variables = Annotated[
    dict[_Name, _Value], Field(max_length=100), AfterValidator(_check_search_paths)
]
Secrets = Annotated[
    tuple[_Secret, ...], Field(max_length=100), AfterValidator(_distinct), ONE_OR_MORE
]
