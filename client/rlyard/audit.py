"""A service's audit log, as the client reads it."""

from collections.abc import Iterator
from datetime import datetime

from rlyard.wire.transport import Transport
from rlyard_schemas.records.audit import AuditEntry, AuditPage


class AuditLog:
    """`Client.audit`. It needs the admin scope."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def list(
        self,
        *,
        project: str | None = None,
        actor: str | None = None,
        actor_type: str | None = None,
        key_id: str | None = None,
        action: str | None = None,
        target: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        page_size: int = 100,
    ) -> Iterator[AuditEntry]:
        """The entries that match every filter, newest first. A time with no zone is local."""
        params = {
            "project": project,
            "actor": actor,
            "actor_type": actor_type and str(actor_type),
            "key_id": key_id,
            "action": action and str(action),
            "target": target,
            "since": _with_zone(since),
            "until": _with_zone(until),
            "page_size": page_size,
        }
        for page in self._transport.pages(AuditPage, "/v1/audit", params):
            yield from page.entries


def _with_zone(moment: datetime | str | None) -> str | None:
    """Text that is no time is passed on, for the service to refuse."""
    if isinstance(moment, str):
        try:
            moment = datetime.fromisoformat(moment)
        except ValueError:
            return str(moment)
    if moment and not moment.tzinfo and 1 < moment.year < 9999:  # The ends have no local time.
        moment = moment.astimezone()
    return moment.isoformat() if moment else None
