"""Writing and searching the audit log. An entry is never changed or deleted."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_schemas.records.audit import Action, ActorType, AuditEntry, AuditQuery
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.tables.audit import audit_entries

log = logging.getLogger(__name__)

_COLUMNS = audit_entries.c
_INSERT = audit_entries.insert().values(time=Now())
_ENDINGS = (".cancel", ".delete", ".revoke", ".rollback")
_DISK_FULL = "53100"  # PostgreSQL's code.
_FILTERS = ("target", "key_id", "actor", "action", "project", "actor_type")  # Narrowest first.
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
) -> bool:
    """Add an entry, in the transaction that makes the change. `details` must hold no secret.

    PostgreSQL has no reserve, and a full disk must not stop anyone from ending or deleting things.
    An entry for that which does not fit goes to this process's log instead, and this gives False.
    """
    entry = {
        "action": Action(action).value,
        "target": target,
        "project": project,
        "actor_type": actor.type.value,
        "actor": actor.name,
        "key_id": actor.key_id,
        "details": dict(details or {}),
    }
    if connection.dialect.name == "sqlite" or not action.endswith(_ENDINGS):
        connection.execute(_INSERT, entry)
        return True
    try:
        with connection.begin_nested():
            connection.execute(_INSERT, entry)
    except sa.exc.DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _DISK_FULL:
            raise
        log.error("The disk is too full for this entry of the audit log: %s", json.dumps(entry))
        return False
    return True


def newest_first(
    connection: sa.Connection, wanted: AuditQuery, *, limit: int, before: int | None
) -> Sequence[Row]:
    query = audit_entries.select().where(*_matches(connection, wanted))
    if wanted.since:
        query = query.where(_COLUMNS.time >= wanted.since.timestamp() - _ROUNDING_SECONDS)
    if before is not None:
        last = sa.select(_COLUMNS.time).where(_COLUMNS.serial == before)
        if (time := connection.scalar(last)) is None:
            return []
        is_older = (_COLUMNS.time < time) | (_COLUMNS.serial < before)
        query = query.where(_COLUMNS.time <= time, is_older)
    if wanted.until:
        query = query.where(_COLUMNS.time < wanted.until.timestamp() - _ROUNDING_SECONDS)
    query = query.order_by(_COLUMNS.time.desc(), _COLUMNS.serial.desc())
    return connection.execute(query.limit(limit)).all()


def _matches(connection: sa.Connection, wanted: AuditQuery) -> list[sa.ColumnElement[bool]]:
    """SQLite has no statistics to choose an index by, so `likely` steers it to the first's."""
    given = ((name, getattr(wanted, name)) for name in _FILTERS)
    matches = [_COLUMNS[name] == str(value) for name, value in given if value is not None]
    if connection.dialect.name == "sqlite":
        matches[1:] = map(sa.func.likely, matches[1:])
    return matches


def present(entry: Row) -> AuditEntry:
    return AuditEntry(id=entry.serial, **fields_of(entry))
