"""What a job asks of the machine that it runs on: tags, variables and secrets."""

from typing import Annotated

from pydantic import Field

from rlyard_schemas.spec.fields import ONE_OR_MORE

Tags = Annotated[tuple[str, ...], Field(max_length=20), ONE_OR_MORE]
Variables = Annotated[dict[str, str], Field(max_length=100)]
Secrets = Annotated[tuple[str, ...], Field(max_length=100), ONE_OR_MORE]
