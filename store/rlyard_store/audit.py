"""Writing and searching the audit log. An entry is never changed or deleted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.audit import Action, ActorType, AuditEntry, AuditQuery
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.tables.audit import audit_entries

_COLUMNS = audit_entries.c
_FILTERS = ("target", "key_id", "actor", "action", "project", "actor_type")
_ROUNDING_SECONDS = 0.0005  # Times are shown to the millisecond, and are compared as shown.


class Actor(NamedTuple):
    """Who made a change."""

    type: ActorType
    name: str | None = None
    key_id: str | None = None


SERVICE = Actor(ActorType.SERVICE)
LOCAL = Actor(ActorType.LOCAL)


def record(
    connection: sa.Connection,
    actor: Actor,
    action: Action,
    target: str,
    project: str | None,
    details: Mapping[str, Any] | None = None,
) -> None:
    """Add an entry, in the transaction that makes the change. `details` must hold no secret."""
    entry = {
        "action": Action(action).value,
        "target": target,
        "project": project,
        "actor_type": actor.type.value,
        "actor": actor.name,
        "key_id": actor.key_id,
        "details": dict(details or {}),
    }
    connection.execute(audit_entries.insert().values(time=Now()), entry)


def newest_first(
    connection: sa.Connection, wanted: AuditQuery, *, limit: int, before: int | None
) -> Sequence[Row]:
    query = audit_entries.select().where(*_conditions(wanted))
    if before is not None:
        last = sa.select(_COLUMNS.time).where(_COLUMNS.serial == before)
        if (time := connection.scalar(last)) is None:
            return []
        is_older = (_COLUMNS.time < time) | (_COLUMNS.serial < before)
        query = query.where(_COLUMNS.time <= time, is_older)
    query = query.order_by(_COLUMNS.time.desc(), _COLUMNS.serial.desc())
    return connection.execute(query.limit(limit)).all()


def _conditions(wanted: AuditQuery) -> Iterator[sa.ColumnElement[bool]]:
    for name in _FILTERS:
        if (value := getattr(wanted, name)) is not None:
            yield _COLUMNS[name] == str(value)
    if wanted.since:
        yield _COLUMNS.time >= wanted.since.timestamp() - _ROUNDING_SECONDS
    if wanted.until:
        yield _COLUMNS.time < wanted.until.timestamp() - _ROUNDING_SECONDS


def present(entry: Row) -> AuditEntry:
    return AuditEntry(id=entry.serial, **fields_of(entry))
