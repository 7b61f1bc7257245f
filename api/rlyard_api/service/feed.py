"""Following a job as it runs, from a cursor that any replica can pick up."""

import re
import threading
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from rlyard_api.service.access import Caller
from rlyard_api.service.jobs import present, present_all
from rlyard_schemas.errors import invalid_parameter
from rlyard_schemas.records.jobs import Event, Job, JobState, LogLine
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.queries import MetricRange
from rlyard_store import changes
from rlyard_store.database import Database, DatabaseUnavailableError, Row
from rlyard_store.results import logs, metrics
from rlyard_store.scheduling import transitions
from rlyard_store.store import Store

_PAGE = 500
_PAGE_CHARACTERS = 64_000  # Of a log. A reader that has stalled keeps its last page in memory.
CHECK_SECONDS = 0.25
# With many jobs, checks come further apart, so that they take a fixed share of a CPU.
_CHECKS_PER_SECOND = 1000
_QUEUE_CHECKS_PER_SECOND = 100


class Cursor(NamedTuple):
    """The last event, log line and metric step that a reader has seen."""

    event: int = 0
    line: int = 0
    step: int = -1  # A job with `start_from` has metrics at step 0.

    @classmethod
    def parse(cls, text: str | None, parameter: str) -> "Cursor":
        if not text:
            return cls()
        if not (parts := re.fullmatch(r"([0-9]{1,12})-([0-9]{1,12})-(-1|[0-9]{1,12})", text)):
            raise invalid_parameter(parameter, "must be that of an earlier message")
        return cls(*map(int, parts.groups()))

    def __str__(self) -> str:
        return "-".join(map(str, self))


class Update(NamedTuple):
    kind: Literal["event", "log", "metrics", "job", "end"]
    body: BaseModel
    cursor: Cursor


class Feed:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._database, self._caller = store.database, caller

    def watch(self, job_id: str, cursor: Cursor, wake: Callable[[], object]) -> "Watch":
        """Give it to a `Notifier`. Poll it once, and again when any thread has called `wake`."""
        return Watch(self._database, self._caller, job_id, cursor, wake)


class Notifier:
    """Checks all the watched jobs of a process at once, so that an idle reader makes no query."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._watches: set[Watch] = set()
        self._checked_at = self._queue_checked_at = 0.0

    @contextmanager
    def notifying(self, watch: "Watch") -> Iterator["Watch"]:
        with self._lock:
            self._watches.add(watch)
        try:
            yield watch
        finally:
            with self._lock:
                self._watches.remove(watch)

    def check(self) -> None:
        """Call this every `CHECK_SECONDS`. Through an outage, readers just hear nothing."""
        watches, now = self._all(), time.monotonic()
        job_ids = {watch.job_id for watch in watches}
        if not job_ids or now - self._checked_at < len(job_ids) / _CHECKS_PER_SECOND:
            return
        self._checked_at = now
        with suppress(DatabaseUnavailableError):
            with self._database.read() as connection:
                versions = changes.versions(connection, job_ids)
                queued = self._queued(connection, versions)
            for watch in watches:
                watch.notice(versions.get(watch.job_id), queued.get(watch.job_id))

    def wake_all(self) -> None:
        for watch in self._all():
            watch.wake()

    def _all(self) -> list["Watch"]:
        with self._lock:
            return list(self._watches)

    def _queued(self, connection: sa.Connection, versions: dict[str, Row]) -> dict[str, Job]:
        """Why a job waits depends on workers and on other jobs, which its version does not show."""
        ids = [job_id for job_id, version in versions.items() if version.state == JobState.QUEUED]
        if (
            not ids
            or self._checked_at - self._queue_checked_at < len(ids) / _QUEUE_CHECKS_PER_SECOND
        ):
            return {}
        self._queue_checked_at = self._checked_at
        rows = changes.jobs_with_ids(connection, ids)
        return {job.id: job for job in present_all(connection, rows)}


class Watch:
    """One reader's place. Nothing is held between polls, so a slow reader delays no other."""

    def __init__(
        self,
        database: Database,
        caller: Caller,
        job_id: str,
        cursor: Cursor,
        wake: Callable[[], object],
    ) -> None:
        self._database, self._caller, self._cursor = database, caller, cursor
        self.job_id, self.wake, self.has_ended = job_id, wake, False
        self._shown: Job | None = None
        self._lines_to_read = _PAGE
        self._version: Row | None = None  # Of the job as last read, or None while a poll is due.
        self._noticed: tuple[Row | None, Job | None] = None, None

    def notice(self, version: Row | None, job: Job | None) -> None:
        """Wake the reader if this is news. A deleted job has no version."""
        if self._version is None:
            return
        if version != self._version:
            self._version = None
            self.wake()
        elif job and job != self._shown:
            self._noticed = version, job
            self.wake()

    def poll(self) -> list[Update]:
        """What is new. The job comes once nothing else is left."""
        (version, job), self._noticed = self._noticed, (None, None)
        if job and version == self._version:  # A queue that moves would cost a query for each.
            return self._show(job)
        with self._database.read() as connection:
            self._caller.require_still_valid(connection)
            row = self._caller.job(connection, self.job_id, Scope.READ)
            version = changes.versions(connection, [row.id])[row.id]
            job = present(connection, row)
            updates = list(
                map(self._event, transitions.events(connection, row, self._cursor.event))
            )
            lines, has_more_lines = self._next_lines(connection, row)
            unseen = MetricRange(after_step=self._cursor.step)
            samples = metrics.samples(connection, row, unseen, _PAGE)
        updates += [Update("log", line, self._move(line=line.id)) for line in lines]
        updates += [Update("metrics", sample, self._move(step=sample.step)) for sample in samples]

        if not has_more_lines and len(samples) < _PAGE:
            updates += self._show(job)
            self._version = version
            return updates
        self._version = None
        self.wake()
        return updates

    def _next_lines(self, connection: sa.Connection, job: Row) -> tuple[list[LogLine], bool]:
        """A page of the log, and whether more may follow."""
        lines = logs.read(connection, job, self._cursor.line, asked := self._lines_to_read)
        ends = list(accumulate(len(line.text) for line in lines))
        page = lines[: bisect(ends, _PAGE_CHARACTERS) + 1]
        is_cut = len(page) < len(lines)
        self._lines_to_read = len(page) if is_cut else min(2 * asked, _PAGE)
        return page, is_cut or len(lines) == asked

    def _show(self, job: Job) -> list[Update]:
        if job == self._shown:
            return []
        self._shown, self.has_ended = job, not job.state.active
        return [Update("end" if self.has_ended else "job", job, self._cursor)]

    def _event(self, event: Event) -> Update:
        if event.resumed_from_step is not None:
            self._move(step=min(self._cursor.step, event.resumed_from_step))
        return Update("event", event, self._move(event=event.id))

    def _move(self, **places: int) -> Cursor:
        self._cursor = self._cursor._replace(**places)
        return self._cursor
