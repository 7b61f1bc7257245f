"""A model's variables, and the values that they may start from."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from rlyard_core.envs.sources.fmu import FmuError, UnknownVariableError

_KINDS = {"Real": float, "Float32": float, "Float64": float, "Boolean": bool, "String": str}
_UNSUPPORTED = ("Binary", "Clock")
_WANTED = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}


@dataclass(frozen=True)
class Variable:
    name: str
    reference: int
    fmi_type: str
    kind: type  # float, int, bool or str.
    shape: tuple[int, ...]  # Only FMI 3 has arrays.
    low: float
    high: float
    items: tuple[int, ...]  # An enumeration's values.
    is_input: bool  # It may be set between steps,
    has_start: bool  # or before the first.

    @classmethod
    def of(cls, declared: Any) -> "Variable":
        """From FMPy's description. A variable's type may hold its min and max."""
        causality, variability = declared.causality, declared.variability
        base = declared.declaredType
        is_input = causality == "input" or (causality, variability) == ("parameter", "tunable")
        is_given = declared.initial in ("exact", "approx") and variability != "constant"
        return cls(
            name=declared.name,
            reference=declared.valueReference,
            fmi_type=declared.type,
            kind=_KINDS.get(declared.type, int),
            shape=declared.shape,
            low=float(declared.min or getattr(base, "min", None) or -math.inf),
            high=float(declared.max or getattr(base, "max", None) or math.inf),
            items=tuple(sorted(int(item.value) for item in getattr(base, "items", ()))),
            is_input=is_input,
            has_start=is_input or (is_given and causality != "structuralParameter"),
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Variables(dict[str, Variable]):
    """All of a model's variables by name. Looking up any other name raises an `FmuError`."""

    def __init__(self, description: Any) -> None:
        declared = [each for each in description.modelVariables if each.type not in _UNSUPPORTED]
        super().__init__((each.name, Variable.of(each)) for each in declared)

    def __missing__(self, name: str) -> Variable:
        by_lower_case = {known.lower(): known for known in self}
        nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
        hint = (
            f"Did you mean {by_lower_case[nearest[0]]}?" if nearest else f"It has: {_listed(self)}."
        )
        raise UnknownVariableError(f"The model has no variable {name}. {hint}")

    def input(self, name: str) -> Variable:
        if not self[name].is_input:
            inputs = _listed(each.name for each in self.values() if each.is_input)
            raise FmuError(f"{name} is not an input or a tunable parameter. These are: {inputs}.")
        return self.numeric(name)

    def numeric(self, name: str) -> Variable:
        if self[name].kind is str:
            raise FmuError(f"{name} is text, which a policy can neither see nor set.")
        return self[name]


def start_drawer(variable: Variable, given: Any) -> Callable[[np.random.Generator], Any]:
    """Check a start value or a range, and return what draws each episode's value from it."""
    if not variable.has_start:
        raise FmuError(f"{variable.name} cannot be given a start value; the model decides it.")
    is_list = isinstance(given, list | tuple)
    values = [_checked(variable, each) for each in (given if is_list else [given])]
    if variable.shape:
        if len(values) != variable.size:
            raise FmuError(f"{variable.name} is an array, and needs {variable.size} start values.")
        return lambda _: values
    if not is_list:
        return lambda _: values[0]
    if len(values) != 2 or values[0] > values[1] or variable.kind is str:
        raise FmuError(f"{variable.name} must start from a value or [low, high], not {given}.")
    low, high = values
    if variable.kind is float:
        return lambda rng: rng.uniform(low, high)
    if items := [item for item in variable.items if low <= item <= high]:
        return lambda rng: int(rng.choice(items))
    return lambda rng: variable.kind(rng.integers(low, high, endpoint=True))


def _checked(variable: Variable, value: Any) -> Any:
    name, kind = variable.name, variable.kind
    if kind is str and isinstance(value, str):
        return value
    try:
        number = float(value)  # YAML 1.1 tools hand on 3e-4 as text.
    except (TypeError, ValueError):
        number = math.nan
    if kind is str or not math.isfinite(number) or kind(number) != number:
        raise FmuError(f"The start value of {name} must be {_WANTED[kind]}, not {value!r}.")
    if not variable.low <= number <= variable.high:
        limits = f"{variable.low:g} to {variable.high:g}"
        raise FmuError(f"{name} cannot start at {value}, since the model allows {limits}.")
    return kind(number)


def _listed(names: Iterable[str], most: int = 20) -> str:
    listed = list(names)
    return ", ".join(listed[:most] + ["..."] * (len(listed) > most)) or "none"
