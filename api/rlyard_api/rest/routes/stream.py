"""A job's updates as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import StreamingResponse

from rlyard_api.rest.dependencies import Id, TheService, UntilSent, Use
from rlyard_api.service.feed import Cursor, Update
from rlyard_schemas.errors import RefusalError
from rlyard_store.database import DatabaseUnavailableError

router = APIRouter(tags=["results"])

THREADS = 4  # Their own, so that a crowd of readers holds up no other request.
_KEEP_ALIVE_SECONDS = 10


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/v1/jobs/{job_id}/stream", response_class=EventStream)
async def watch_job(
    use: Use,
    service: TheService,
    job_id: Id,
    request: Request,
    stack: UntilSent,
    last_event_id: Annotated[str | None, Header(alias="Last-Event-ID")] = None,
) -> Response:
    """Messages of the kinds `event`, `log` and `metrics`, and `job` whenever the job changes.

    The last is `end`, with the job, once it is paused or finished. An `event` that has a
    `resumed_from_step` withdraws the metrics past that step.
    """
    cursor, news = Cursor.parse(last_event_id, "Last-Event-ID"), asyncio.Event()
    wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
    stack.enter_context(service.http_streams.place())
    watch = stack.enter_context(service.notifier.notifying(use.feed.watch(job_id, cursor, wake)))

    async def poll() -> str:
        news.clear()
        updates = await to_thread.run_sync(watch.poll, limiter=request.app.state.stream_threads)
        return "".join(map(_message, updates))

    async def messages(text: str) -> AsyncIterator[str]:
        with suppress(RefusalError, DatabaseUnavailableError):  # Reconnecting gets the reason.
            while not service.closing:
                yield text or ": still here\n\n"
                if watch.has_ended:
                    return
                text = ""
                with suppress(TimeoutError):
                    async with asyncio.timeout(use.caller.patience(_KEEP_ALIVE_SECONDS)):
                        await news.wait()
                use.caller.require_unexpired()
                if news.is_set() and not service.closing:
                    text = await poll()

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return EventStream(messages(await poll()), headers=headers)


def _message(update: Update) -> str:
    return f"event: {update.kind}\nid: {update.cursor}\ndata: {update.body.model_dump_json()}\n\n"
