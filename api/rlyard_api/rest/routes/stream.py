"""A job's updates as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from rlyard_api.rest.dependencies import Id, TheService, Use
from rlyard_api.service.feed import Cursor, Update, Watch
from rlyard_api.service.service import Service
from rlyard_schemas.errors import RefusalError
from rlyard_store.database import DatabaseUnavailableError

router = APIRouter(tags=["results"])

_KEEP_ALIVE_SECONDS = 10


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/v1/jobs/{job_id}/stream", response_class=EventStream)
def watch_job(
    use: Use,
    service: TheService,
    job_id: Id,
    last_event_id: Annotated[str | None, Header(alias="Last-Event-ID")] = None,
) -> Response:
    """Messages of the kinds `event`, `log` and `metrics`, and `job` whenever the job changes.

    The last is `end`, with the job, once it is paused or finished. An `event` that has a
    `resumed_from_step` withdraws the metrics past that step.
    """
    watch = use.feed.watch(job_id, Cursor.parse(last_event_id, "Last-Event-ID"))
    messages = _messages(service, watch, watch.poll())
    return EventStream(messages, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


def _message(update: Update) -> str:
    return f"event: {update.kind}\nid: {update.cursor}\ndata: {update.body.model_dump_json()}\n\n"


async def _messages(service: Service, watch: Watch, updates: list[Update]) -> AsyncIterator[str]:
    spoke_at = 0.0
    while not service.closing:
        if updates or time.monotonic() - spoke_at > _KEEP_ALIVE_SECONDS:
            yield "".join(map(_message, updates)) or ": still here\n\n"
            spoke_at = time.monotonic()
        if watch.has_ended:
            return
        await asyncio.sleep(watch.pause)
        try:
            updates = await run_in_threadpool(watch.poll)
        except (RefusalError, DatabaseUnavailableError):  # Reconnecting gets the reason.
            return
