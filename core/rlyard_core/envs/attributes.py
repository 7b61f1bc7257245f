"""Finding an attribute of an environment under its wrappers, to set it."""

import inspect
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import Any

from rlyard_core.errors import TrainingError
from rlyard_schemas.errors import FaultCode

Attributes = dict[str, Any]  # The values are what JSON can hold.
Setter = Callable[[Any], None]

# Where the wrappers and adapters of each library keep what they wrap.
_INNER = ("env", "gym_env", "venv", "aec_env", "par_env")
_ABSENT = object()


def find_setter(env: Any, name: str) -> Setter:
    """For the outermost layer that has the attribute. Many wrappers pass on reads, but not writes.

    An adapter of ours whose settings are no Python attributes has a `setter_for(name)` instead.
    """
    layers = list(_layers(env))
    for layer in layers:
        if hasattr(type(layer), "setter_for"):
            setter: Setter = layer.setter_for(name)
            return setter
        found = inspect.getattr_static(layer, name, _ABSENT)
        if inspect.isfunction(found) or (isinstance(found, property) and not found.fset):
            kind = "a method" if inspect.isfunction(found) else "read-only"
            raise unsettable(name, f"It is {kind}. Use a plain one, or a property with a setter.")
        if found is not _ABSENT:
            return partial(setattr, layer, name)
    if hasattr(layers[-1], name):  # Through its own `__getattr__`.
        return partial(setattr, layers[-1], name)
    raise missing(name, [known for layer in layers for known in dir(layer)])


def missing(name: str, known: list[str]) -> TrainingError:
    nearest = get_close_matches(name, known, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else "Give it a first value in __init__."
    return unsettable(name, f"It has none of that name. {hint}")


def unsettable(name: str, reason: str) -> TrainingError:
    message = f"Cannot set the environment's attribute {name}. {reason}"
    return TrainingError.of(FaultCode.ENV_ERROR, message)


def changes(present: Attributes, wanted: Attributes) -> Attributes:
    """A setter may be slow, so it is called only for a new value."""
    return {name: value for name, value in wanted.items() if present.get(name, _ABSENT) != value}


def _layers(env: Any) -> Iterator[Any]:
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        yield env
        held = (getattr(env, "__dict__", {}).get(name) for name in _INNER)
        env = next((each for each in held if hasattr(each, "step")), None)
