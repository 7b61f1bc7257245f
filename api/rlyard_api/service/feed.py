"""Following a job as it runs, from a cursor that any replica can pick up."""

import re
from typing import Literal, NamedTuple

from pydantic import BaseModel

from rlyard_api.service.access import Caller
from rlyard_api.service.jobs import present
from rlyard_schemas.errors import invalid_parameter
from rlyard_schemas.records.jobs import Event, Job
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.queries import MetricRange
from rlyard_store.database import Database
from rlyard_store.results import logs, metrics
from rlyard_store.scheduling import transitions
from rlyard_store.store import Store

_PAGE = 500
_POLL_SECONDS = 0.25


class Cursor(NamedTuple):
    """The last event, log line and metric step that a reader has seen."""

    event: int = 0
    line: int = 0
    step: int = 0

    @classmethod
    def parse(cls, text: str | None, parameter: str) -> "Cursor":
        if not text:
            return cls()
        if not (parts := re.fullmatch(r"([0-9]{1,12})-([0-9]{1,12})-([0-9]{1,12})", text)):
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

    def watch(self, job_id: str, cursor: Cursor) -> "Watch":
        return Watch(self._database, self._caller, job_id, cursor)


class Watch:
    """One reader's place. Nothing is held between polls, so a slow reader delays no other."""

    def __init__(self, database: Database, caller: Caller, job_id: str, cursor: Cursor) -> None:
        self._database, self._caller, self._job_id, self._cursor = database, caller, job_id, cursor
        self._shown: Job | None = None
        self.pause = 0.0  # Seconds to wait before the next poll.
        self.has_ended = False

    def poll(self) -> list[Update]:
        """What is new, from one moment of the database. The job comes once nothing else is left."""
        with self._database.read() as connection:
            self._caller.require_still_valid(connection)
            row = self._caller.job(connection, self._job_id, Scope.READ)
            job = present(connection, row)
            updates = list(
                map(self._event, transitions.events(connection, row, self._cursor.event))
            )
            lines = logs.read(connection, row, self._cursor.line, _PAGE)
            unseen = MetricRange(after_step=self._cursor.step)
            samples = metrics.samples(connection, row, unseen, _PAGE)
        updates += [Update("log", line, self._move(line=line.id)) for line in lines]
        updates += [Update("metrics", sample, self._move(step=sample.step)) for sample in samples]

        has_caught_up = max(len(lines), len(samples)) < _PAGE
        self.pause = _POLL_SECONDS if has_caught_up else 0.0
        if has_caught_up and job != self._shown:
            self._shown, self.has_ended = job, not job.state.active
            updates.append(Update("end" if self.has_ended else "job", job, self._cursor))
        return updates

    def _event(self, event: Event) -> Update:
        if event.resumed_from_step is not None:
            self._move(step=min(self._cursor.step, event.resumed_from_step))
        return Update("event", event, self._move(event=event.id))

    def _move(self, **places: int) -> Cursor:
        self._cursor = self._cursor._replace(**places)
        return self._cursor
