"""A job's updates as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from rlyard_api.rest.dependencies import Entrance, Id, TheService
from rlyard_api.service.feed import Cursor, News
from rlyard_api.service.service import Service
from rlyard_schemas.errors import RefusalError
from rlyard_store.database import DatabaseUnavailableError

router = APIRouter(tags=["results"])

_POLL_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 10


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/v1/jobs/{job_id}/stream", response_class=EventStream)
def stream_job(
    service: TheService,
    entrance: Entrance,
    job_id: Id,
    last_event_id: Annotated[str | None, Header(alias="Last-Event-ID")] = None,
) -> Response:
    """Messages of the kinds `event`, `log` and `metrics`, and `job` whenever the job changes.

    The last is `end`, with the job, once it is paused or finished. An `event` that has a
    `resumed_from_step` withdraws the metrics past that step.
    """

    def poll(cursor: Cursor) -> News:
        return entrance().feed.since(job_id, cursor)  # So a revoked key's stream ends too.

    cursor = Cursor.parse(last_event_id)
    messages = _messages(service, poll, poll(cursor), cursor)
    return EventStream(messages, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


def _message(kind: str, body: BaseModel, cursor: Cursor) -> str:
    return f"event: {kind}\nid: {cursor}\ndata: {body.model_dump_json()}\n\n"


async def _messages(
    service: Service, poll: Callable[[Cursor], News], news: News, cursor: Cursor
) -> AsyncIterator[str]:
    shown, spoke_at = None, time.monotonic()
    while not service.closing:
        messages = [_message(*update) for update in news.updates]
        cursor = news.updates[-1].cursor if news.updates else cursor
        if news.complete and news.job != shown:
            shown = news.job
            messages.append(_message("job" if shown.state.active else "end", shown, cursor))
        if messages or time.monotonic() - spoke_at > _KEEP_ALIVE_SECONDS:
            yield "".join(messages) or ": still here\n\n"
            spoke_at = time.monotonic()
        if news.complete:
            if not news.job.state.active:
                return
            await asyncio.sleep(_POLL_SECONDS)
        try:
            news = await run_in_threadpool(poll, cursor)
        except (RefusalError, DatabaseUnavailableError):  # Reconnecting gets the reason.
            return
