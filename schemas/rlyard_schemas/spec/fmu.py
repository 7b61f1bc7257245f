"""An FMU as an environment."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from rlyard_schemas.spec.fields import ONE_OR_MORE, TEXT, Block, EntryPoint, Number, Positive


def _not_a_mapping(names: Any) -> Any:
    if isinstance(names, dict):
        raise ValueError("must be a list of names; the inputs' ranges belong in env.fmu.bounds")
    return names


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"must not repeat {repeated[0]}")
    return names


def _rising(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("must be [low, high], with low below high")
    return ends


VariableName = Annotated[str, Field(min_length=1, max_length=500), TEXT]
VariableNames = Annotated[
    tuple[VariableName, ...],
    Field(min_length=1, max_length=1000),
    ONE_OR_MORE,
    BeforeValidator(_not_a_mapping),
    AfterValidator(_distinct),
]
Bounds = Annotated[tuple[Number, ...], AfterValidator(_rising)]


class FmuSpec(Block):
    """An FMI 2 or 3 co-simulation model, instead of `env.id`."""

    path: Annotated[str, Field(min_length=1, max_length=200), TEXT] = Field(
        description="The `.fmu`, zipped or not, in your code's folder."
    )
    inputs: VariableNames = Field(description="The variables that actions set.")
    outputs: VariableNames = Field(description="The variables that the policy sees.")
    step: Positive = Field(description="Simulated seconds between actions.")
    reward: EntryPoint = Field(
        description="`module:name` of a function of one argument, the variables by name."
    )
    terminate: EntryPoint | None = Field(
        None, description="Likewise, but says whether the episode is over."
    )
    bounds: dict[VariableName, Bounds] = Field(
        {}, description="`[low, high]` of inputs, instead of the model's min and max."
    )
    start: dict[VariableName, Any] = Field(
        {}, description="Parameters and start values. Each episode draws from a `[low, high]`."
    )
