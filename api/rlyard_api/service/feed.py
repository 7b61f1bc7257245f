"""Following a job as it runs, from a cursor that any replica can pick up."""

import re
from typing import Literal, NamedTuple

from pydantic import BaseModel

from rlyard_api.service.access import Caller
from rlyard_api.service.jobs import present
from rlyard_schemas.errors import invalid_parameter
from rlyard_schemas.jobs import Job
from rlyard_schemas.keys import Scope
from rlyard_schemas.queries import MetricRange
from rlyard_store import logs, metrics, transitions
from rlyard_store.store import Store

_PAGE = 500


class Cursor(NamedTuple):
    """The last event, log line and metric step that a reader has seen."""

    event: int = 0
    line: int = 0
    step: int = 0

    @classmethod
    def parse(cls, text: str | None) -> "Cursor":
        if not text:
            return cls()
        if not (parts := re.fullmatch(r"([0-9]{1,12})-([0-9]{1,12})-([0-9]{1,12})", text)):
            raise invalid_parameter("Last-Event-ID", "must be the id of an earlier message")
        return cls(*map(int, parts.groups()))

    def __str__(self) -> str:
        return "-".join(map(str, self))


class Update(NamedTuple):
    kind: Literal["event", "log", "metrics"]
    body: BaseModel
    cursor: Cursor


class News(NamedTuple):
    job: Job
    updates: list[Update]
    complete: bool  # Nothing more had been stored.


class Feed:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._database, self._caller = store.database, caller

    def since(self, job_id: str, cursor: Cursor) -> News:
        updates = []
        with self._database.read() as connection:
            job = self._caller.job(connection, job_id, Scope.READ)
            shown = present(connection, job)
            for event in transitions.events(connection, job, cursor.event):
                resumed = (
                    cursor.step if event.resumed_from_step is None else event.resumed_from_step
                )
                cursor = cursor._replace(event=event.id, step=min(cursor.step, resumed))
                updates.append(Update("event", event, cursor))
            lines = logs.read(connection, job, cursor.line, _PAGE)
            samples = metrics.samples(connection, job, MetricRange(after_step=cursor.step), _PAGE)
        for line in lines:
            cursor = cursor._replace(line=line.id)
            updates.append(Update("log", line, cursor))
        for sample in samples:
            cursor = cursor._replace(step=sample.step)
            updates.append(Update("metrics", sample, cursor))
        return News(shown, updates, complete=max(len(lines), len(samples)) < _PAGE)
