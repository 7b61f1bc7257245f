"""The kinds of value that settings are made of, accepted as people type them."""

import re
from collections.abc import Callable
from types import NoneType
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from rlyard_schemas.limits import MAX_STEPS

# To some this is a hundred, and to others a hundred thousand. It is kept as text until it is known
# whether a count is meant.
GROUPED = re.compile(r"[1-9][0-9]{0,2}\.000")

_FLAG = TypeAdapter(bool)


class Block(BaseModel):
    """A group of settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, settings: Any) -> Any:
        """Read `network:` with nothing under it as omitted, unless null has a meaning there."""
        if not isinstance(settings, dict):
            return settings
        return {
            key: value
            for key, value in settings.items()
            if value is not None
            or key not in cls.model_fields
            or NoneType in get_args(cls.model_fields[key].annotation)
        }


def preset(fallback: Any, description: str) -> Any:
    """Declare a setting that presets choose.

    The fallback stays out of the JSON schema, or generated clients would send it and so overrule
    the preset.
    """
    return Field(default_factory=lambda: fallback, description=description)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str):  # YAML 1.1 tools hand on 3e-4 and 1e6 as text.
        try:
            return float(value.replace("\u2212", "-"))  # The minus that typeset text has.
        except ValueError:
            if value.strip().lower() == "none":
                raise ValueError("must be a number, or null where it can be turned off") from None
            raise ValueError("must be a number, such as 0.001, 3e-4 or 1_000_000") from None
    return value


def _count(value: Any) -> Any:
    if isinstance(value, str) and GROUPED.fullmatch(value):
        raise ValueError(f"must be unambiguous: write {value.replace('.', '_')} or {value[:-4]}")
    return _number(value)


def _keyword(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _auto_or_flag(value: Any) -> Any:
    if _keyword(value) == "auto":
        return "auto"
    try:
        return _FLAG.validate_python(value)
    except ValidationError:
        raise ValueError("must be auto, true or false") from None


def _text(value: Any) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, str):
        value = value.strip()
        if any(character < " " or "\x7f" <= character <= "\x9f" for character in value):
            raise ValueError("must be one line, without control characters")
    return value


def _entry_point(value: Any) -> Any:
    """Read `envs/shop.py:Shop` and `envs.shop.Shop` as `envs.shop:Shop`."""
    if not isinstance(value, str):
        return value
    module, _, name = value.rpartition(":" if ":" in value else ".")
    module = re.sub(r"[/\\]", ".", re.sub(r"^\.[/\\]|\.py$", "", module.strip()))
    name = name.strip()
    if name == "py" or not re.fullmatch(r"[\w-]+(\.[\w-]+)*:\w+(\.\w+)*", f"{module}:{name}"):
        raise ValueError("must be module:name, such as my_project.envs:Warehouse")
    return f"{module}:{name}"


def short_form(key: str) -> Callable[[Any], Any]:
    """Read `x` as `{key: x}`."""
    return lambda value: {key: value} if isinstance(value, str) else value


def named(value: Any) -> Any:
    """Read `SAC` and `{name: SAC}` as `{name: sac}`."""
    value = short_form("name")(value)
    if isinstance(value, dict) and "name" in value:
        return {**value, "name": _keyword(value["name"])}
    return value


NUMBER = BeforeValidator(_number)
COUNT = BeforeValidator(_count)
KEYWORD = BeforeValidator(_keyword)
TEXT = BeforeValidator(_text)
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)

EntryPoint = Annotated[str, Field(max_length=200), BeforeValidator(_entry_point)]
AutoOrFlag = Annotated[Literal["auto"] | bool, BeforeValidator(_auto_or_flag)]
Number = Annotated[float, NUMBER]
Positive = Annotated[float, Field(gt=0), NUMBER]
NonNegative = Annotated[float, Field(ge=0), NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1), NUMBER]
Step = Annotated[int, Field(ge=0, le=MAX_STEPS), COUNT]
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS), COUNT]
BatchSize = Annotated[int, Field(ge=1, le=65_536), COUNT]
