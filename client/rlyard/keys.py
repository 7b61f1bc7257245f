"""A service's API keys, as the client manages them."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

from rlyard.wire.transport import Transport, encode, segment
from rlyard_schemas.records.keys import Identity, Key, KeyList, NewKey


class Keys:
    """`Client.keys`. All but `current` need the admin scope."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def current(self) -> Identity:
        """The key or token in use, its scopes, and the projects that it can act in."""
        return self._transport.call(Identity, "GET", "/v1/caller")

    def create(
        self,
        name: str,
        *,
        scopes: Sequence[str] | None = None,
        project: str | None = None,
        expires_at: date | timedelta | str | None = None,
    ) -> NewKey:
        """The result's `key` is the secret, which cannot be fetched again.

        `expires_at` is a time, a date, or a span from now such as `"30d"`.
        """
        expiry = {} if expires_at is None else {"expires_at": _as_text(expires_at)}
        body = encode({"name": name, "scopes": scopes, "project": project, **expiry})
        return self._transport.call(NewKey, "POST", "/v1/keys", content=body)

    def list(self) -> list[Key]:
        return self._transport.call(KeyList, "GET", "/v1/keys").keys

    def revoke(self, key_id: str) -> Key:
        return self._transport.call(Key, "DELETE", f"/v1/keys/{segment(key_id)}")


def _as_text(expiry: date | timedelta | str) -> str:
    """A datetime with no zone is local time, as elsewhere in Python."""
    if isinstance(expiry, timedelta):
        return f"{max(expiry.total_seconds(), 0):f}s"
    return str(expiry.astimezone() if isinstance(expiry, datetime) else expiry)
