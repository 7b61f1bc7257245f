"""Recording callers' changes in the audit log, and reading it."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from rlyard_api.service.access import OWNER, Caller
from rlyard_api.service.paging import Pager
from rlyard_schemas.errors import invalid_parameter
from rlyard_schemas.records.audit import Action, ActorType, AuditPage, AuditQuery
from rlyard_schemas.records.keys import Scope
from rlyard_store import audit
from rlyard_store.database import Row
from rlyard_store.kinds import naming_of
from rlyard_store.store import Store

_PAGER = Pager(b"a")


class _LocalCommand(Caller):
    """A command that works on the database itself, and so comes with no key."""


LOCAL_COMMAND: Caller = _LocalCommand(OWNER.scopes)


def record(
    connection: sa.Connection,
    caller: Caller,
    action: Action,
    target: str,
    project: str | None,
    details: Mapping[str, Any] | None = None,
) -> bool:
    """The store's `audit.record`, with the caller as the actor."""
    return audit.record(connection, _actor(caller), action, target, project, details)


def record_work(
    connection: sa.Connection, caller: Caller, action: Action, work: Row, **details: Any
) -> bool:
    """The same for a job or an evaluation, with its name. Details that are None are left out."""
    named = {"name": naming_of(work)["name"], **details}
    given = {key: value for key, value in named.items() if value is not None}
    return record(connection, caller, action, work.id, work.project, given)


def _actor(caller: Caller) -> audit.Actor:
    if isinstance(caller, _LocalCommand):
        return audit.LOCAL
    if caller.name is None:
        return audit.Actor(ActorType.ANONYMOUS)
    kind = ActorType.KEY if caller.key_id else ActorType.TOKEN
    return audit.Actor(kind, caller.name, caller.key_id)


class AuditLog:
    """An admin who is tied to a project reads only that project's entries."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._database, self._caller = store.database, caller

    def page(self, query: AuditQuery) -> AuditPage:
        self._caller.require(Scope.ADMIN)
        if query.since and query.until and query.until < query.since:
            raise invalid_parameter("until", f"must not be before since, {query.since}")
        if query.project is not None and not self._caller.sees(query.project):
            return AuditPage(entries=[], next_page_token=None)
        wanted = query.model_copy(update={"project": self._caller.project or query.project})
        before = _PAGER.start(query.page_token)
        with self._database.read() as connection:
            found = audit.newest_first(connection, wanted, limit=query.page_size + 1, before=before)
        shown, token = _PAGER.cut(found, query.page_size)
        return AuditPage(entries=list(map(audit.present, shown)), next_page_token=token)
