"""How an accelerator's code takes the place of the definition's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, cast

from torch import Tensor

_Arguments = ParamSpec("_Arguments")
_Made = TypeVar("_Made")


@dataclass(frozen=True)
class Backend:
    """`substitutes` maps classes of the definition to what is made instead. `eager` needs none."""

    name: str = "eager"
    substitutes: Mapping[Any, Callable[..., Any]] = field(default_factory=dict)

    def make(
        self,
        definition: Callable[_Arguments, _Made],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Made:
        return cast(_Made, self.substitutes.get(definition, definition)(*args, **kwargs))


class Recorder:
    """Offers a back end the functions that it may capture and replay. This one just calls them."""

    has_failed = False

    def __init__(self, device: str) -> None:
        self.device = device

    def record(
        self,
        function: Callable[..., Any],
        example: Callable[[], tuple[Any, ...]],
        changed: Sequence[Tensor] = (),
    ) -> Callable[..., Any]:
        """`function` returns a tensor or a dict of scalars, and writes only to `changed`.

        Every later call must have arguments of the example's shapes.
        """
        return function
