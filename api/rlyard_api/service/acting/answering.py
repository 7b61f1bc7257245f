"""Answering a request for actions, from a job's ONNX file or from a version's.

No thread waits for a file to be made or loaded: a call refuses with `not_ready`, and is made again
through `when_ready`.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

from anyio import to_thread

from rlyard_api.service.acting.cache import ModelCache
from rlyard_api.service.acting.messages import ActBody, Answer
from rlyard_api.service.acting.turns import in_turn
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.serving import NamedActRequest, Observations
from rlyard_store.objects import Objects, StoredFile

Result = TypeVar("Result")

_PATIENCE_SECONDS = 50.0  # Proxies commonly give up after 60.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2.0


class WithOnnx(Protocol):
    def __call__(self, use: Callable[[StoredFile], Result], /) -> Result:
        """Find the file that is to act, name it in the answer, and hand it to `use`."""


async def when_ready(call: Callable[[], Awaitable[Result]], closing: Callable[[], bool]) -> Result:
    """Waiting holds no thread, so a crowd of first requests cannot starve the others."""
    began = time.monotonic()
    while True:
        try:
            return await call()
        except RefusalError as error:
            waited = time.monotonic() - began
            if error.code != RefusalCode.NOT_READY or waited > _PATIENCE_SECONDS or closing():
                raise
        await asyncio.sleep(min(_SHORTEST_PAUSE_SECONDS + waited / 10, _LONGEST_PAUSE_SECONDS))


async def answer_request(
    body: ActBody,
    answer: Answer,
    with_onnx: WithOnnx,
    models: ModelCache,
    objects: Objects,
    closing: Callable[[], bool],
) -> None:
    """Fill in `answer`. Between its turns, a request holds neither its values nor a policy."""

    def act_if_loaded(file: StoredFile) -> bool:
        if not (model := models.find(file)):
            return False
        request = _without_foreign_state(body.parse(), answer.version)
        if not body.is_long and model.takes_slices(request):
            body.is_long = True  # Its next turn is among the long ones.
            return False
        model.act(request, answer)
        return True

    async def attempt() -> None:
        while not await in_turn(body, partial(with_onnx, act_if_loaded)):
            await to_thread.run_sync(with_onnx, partial(models.load, read=objects.read))

    await when_ready(attempt, closing)


def _without_foreign_state(request: Observations, version: int) -> Observations:
    if isinstance(request, NamedActRequest) and request.state_version not in (None, version):
        return request.model_copy(update={"state": None})
    return request
