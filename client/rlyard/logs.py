"""Reading a log page by page."""

from collections.abc import Iterable, Iterator

from rlyard.wire.transport import Transport
from rlyard_schemas.records.jobs import LogLine, LogPage


def read_logs(transport: Transport, owner: str, rounds: Iterable[object]) -> Iterator[LogLine]:
    """At each of `rounds`, the new lines of the job or evaluation whose path is `owner`."""
    after = 0
    for _ in rounds:
        more = True
        while more:
            page = transport.call(LogPage, "GET", f"{owner}/logs", params={"after": after})
            yield from page.lines
            after = page.lines[-1].id if page.lines else after
            more = page.next_after is not None
