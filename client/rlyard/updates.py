"""Following a job's event stream, across broken connections."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from rlyard.errors import ApiError, UnreachableError
from rlyard.wire.retries import pause_after
from rlyard.wire.transport import Transport, header, lines_of
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import Event, Job, LogLine

_OUTAGE_SECONDS = 60.0
_SILENCE_SECONDS = 30.0  # The service speaks three times as often, even with nothing to say.
_REOPEN_SECONDS = 0.25
_BODIES: dict[str, type[Event | LogLine | Sample | Job]] = {
    "event": Event,
    "log": LogLine,
    "metrics": Sample,
    "job": Job,
    "end": Job,
}


class Update(NamedTuple):
    """One message of a job's stream. A stream that is given its `cursor` begins just after it."""

    kind: str  # event, log, metrics, job or end.
    data: Event | LogLine | Sample | Job
    cursor: str


def follow(transport: Transport, job_path: str, cursor: str | None) -> Iterator[Update]:
    """Until the job is paused or finished. This rides out a restart of the service."""
    failures, failing_since = 0, 0.0
    while True:
        headers = header("Last-Event-ID", cursor)
        try:
            route = f"{job_path}/stream"
            with transport.open("GET", route, headers=headers, timeout=_SILENCE_SECONDS) as answer:
                failures = 0
                for update in _parse(lines_of(answer)):
                    yield update
                    if update.kind == "end":
                        return
                    cursor = update.cursor
            time.sleep(_REOPEN_SECONDS)
        except (UnreachableError, ApiError) as error:
            failing_since = failing_since if failures else time.monotonic()
            pause = pause_after(error, failures, repeatable=True)
            if pause is None or time.monotonic() - failing_since > _OUTAGE_SECONDS:
                raise
            failures += 1
            time.sleep(pause)


def _parse(lines: Iterator[bytes]) -> Iterator[Update]:
    """Half a message is dropped, and so is one of a kind that a later version has added."""
    fields: dict[str, str] = {}
    for line in lines:
        if line:
            name, _, fields[name] = line.decode().partition(": ")
            continue
        if body := _BODIES.get(fields.get("event", "")):
            yield Update(fields["event"], body.model_validate_json(fields["data"]), fields["id"])
        fields = {}
