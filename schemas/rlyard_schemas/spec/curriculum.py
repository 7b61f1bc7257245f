"""The settings of a curriculum: an attribute of the environment that changes during training."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from rlyard_schemas.spec.fields import TEXT, Block, Number
from rlyard_schemas.spec.schedules import SignedSchedule, pin, value_at


def _attribute(name: str) -> str:
    if not name.isidentifier() or name.startswith("__"):
        raise ValueError("must be the name of one attribute, such as level")
    return name


class StageSpec(Block):
    """One value of a curriculum's attribute, and the mark that ends it."""

    value: Any = Field(description="Of the attribute.")
    until: Number | None = Field(
        None,
        description="Move on once the objective, or else the return, reaches this in an extra "
        "evaluation at this stage. The last stage has none.",
    )


class CurriculumSpec(Block):
    """An attribute that changes during training. Each copy gets a new value at its next reset.

    Evaluations play the last value, or the one of that name in `evaluation.kwargs`, so an easy
    stage wins neither the best checkpoint nor a stop rule.
    """

    attribute: Annotated[str, Field(max_length=100), TEXT, AfterValidator(_attribute)] = Field(
        description="Of the environment, or of a wrapper."
    )
    schedule: SignedSchedule | None = Field(None, description="Its values, by step.")
    integer: bool = Field(False, description="Round the schedule's values.")
    stages: Annotated[tuple[StageSpec, ...], Field(min_length=2, max_length=100)] | None = Field(
        None, description="Instead of `schedule`: its values, by merit."
    )

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if (self.schedule is None) == (self.stages is None):
            raise ValueError("must have either schedule or stages")
        if self.stages:
            *earlier, last = self.stages
            if any(stage.until is None for stage in earlier):
                raise ValueError("must give until for each of its stages but the last")
            if last.until is not None:
                raise ValueError("has until in its last stage; to end the job there, use stop")
            if self.integer:
                raise ValueError("has integer, which only goes with schedule")
        return self

    @property
    def last_step(self) -> int:
        """The step from which a resolved schedule stays as it is."""
        return self.schedule[-1][0] if isinstance(self.schedule, list) else 0

    @property
    def last_value(self) -> Any:
        return self.value(self.last_step, stage=-1)

    def value(self, step: int, stage: int) -> Any:
        """Of a resolved curriculum. A schedule goes by the step, and stages by the index."""
        if self.stages:
            return self.stages[stage].value
        assert isinstance(self.schedule, float | list)
        value = value_at(self.schedule, step)
        return round(value) if self.integer else value

    def pinned(self, total_steps: int) -> Self:
        schedule = None if self.schedule is None else pin(self.schedule, total_steps)
        return self.model_copy(update={"schedule": schedule})
