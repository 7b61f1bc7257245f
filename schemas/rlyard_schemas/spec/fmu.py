"""An FMU as an environment."""

from pydantic import Field

from rlyard_schemas.spec.fields import Block


class FmuSpec(Block):
    """A model exported as an FMU, which stands instead of `env.id`."""

    path: str = Field(description="The `.fmu` file, in your code's folder.")
