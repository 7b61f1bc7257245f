"""What a method is handed beside its request."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from rlyard_api.service.acting.answering import when_ready
from rlyard_api.service.feed import Notifier
from rlyard_api.service.service import UseCases
from rlyard_schemas.limits import Limits
from rlyard_schemas.records.queries import Text

Result = TypeVar("Result")


class Names(BaseModel):
    """What REST takes in a path or a header, and checks there."""

    job_id: Text = ""
    study_id: Text = ""
    video_id: Text = ""
    evaluation_id: Text = ""
    reference: Text = ""
    idempotency_key: Annotated[Text, Field(max_length=255)] = ""


@dataclass(frozen=True)
class Call:
    use: UseCases
    limits: Limits
    notifier: Notifier
    must_end: Callable[[], bool]  # The deadline has passed, the caller has left, or we stop.
    at_end: Callable[[Callable[[], None]], bool]  # Adds a callback, unless the call has ended.

    def when_ready(self, attempt: Callable[[], Result]) -> Result:
        """Repeat it, in this thread, while it refuses with `not_ready`."""

        async def in_this_thread() -> Result:
            return attempt()

        return asyncio.run(when_ready(in_this_thread, self.must_end))
