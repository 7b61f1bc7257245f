"""Turning the key or token of a request into a `Caller`, or refusing it."""

from typing import Protocol
from urllib.parse import unquote_to_bytes

from pydantic import TypeAdapter

from rlyard_api.service.access import NEEDS_A_KEY, OWNER, REVOKED, Caller
from rlyard_api.service.pace import Pace
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import PROJECT_HEADER, Key, KeyRequest, Scope
from rlyard_schemas.spec.job import Name
from rlyard_store import audit, keys
from rlyard_store.store import Store

LOOPBACK_ONLY = "With no keys, this service answers only at a loopback address, to no other site."

_NAME: TypeAdapter[str] = TypeAdapter(Name)


class TokenReader(Protocol):
    def caller_of(self, token: str) -> Caller:
        """Refuses a token that is not genuine, has expired or gives no access."""


class Gate:
    def __init__(self, store: Store, tokens: TokenReader | None = None) -> None:
        self._database, self._tokens = store.database, tokens
        self.pace = Pace(store.settings.max_requests_per_second)
        self._is_closed = tokens is not None

    def install_bootstrap_key(self, secret: str) -> None:
        """Once only: if it has been revoked, it stays revoked."""
        with self._database.write_alone() as connection:
            if not keys.find(connection, secret):
                request = KeyRequest(name="bootstrap", scopes=[Scope.ADMIN])
                key = keys.create(connection, request, secret)
                about = {"name": key.name, "scopes": key.scopes}
                audit.record(connection, audit.SERVICE, Action.KEY_CREATE, key.id, None, about)

    def needs_keys(self) -> bool:
        """Or tokens. This is so for good from the first key on, and whenever tokens are taken."""
        if not self._is_closed:
            with self._database.read() as connection:
                self._is_closed = keys.any_made(connection)
        return self._is_closed

    def admit(self, secret: str | None, address: str, project: bytes = b"") -> Caller:
        """`project` is the value of the header that chooses one."""
        try:
            caller = self._identify(secret) if self.needs_keys() else OWNER
        except RefusalError:
            self.pace.count(address)
            raise
        self.pace.count(f"subject {caller.subject}" if caller.subject else caller.key_id or address)
        return caller.acting_in(_project_in(project))

    def _identify(self, secret: str | None) -> Caller:
        if not secret:
            also = " A token from its OpenID provider works as a key." if self._tokens else ""
            raise RefusalError(RefusalCode.UNAUTHENTICATED, NEEDS_A_KEY + also)
        with self._database.read() as connection:
            key = keys.find(connection, secret)
        if key:
            return _holder_of(key)
        if self._tokens and not secret.startswith(keys.PREFIX):
            return self._tokens.caller_of(secret)
        raise RefusalError(RefusalCode.UNAUTHENTICATED, "This key is not known.")


def _holder_of(key: Key) -> Caller:
    if key.revoked_at:
        raise RefusalError(RefusalCode.UNAUTHENTICATED, REVOKED)
    scopes = frozenset(map(Scope, key.scopes))
    caller = Caller(scopes, key.project, key.id, key.name, expires_at=key.expires_at)
    caller.require_unexpired()
    return caller


def _project_in(header: bytes) -> str | None:
    if not header.strip():
        return None
    try:
        return _NAME.validate_python(unquote_to_bytes(header).decode())
    except ValueError:
        wanted = "must be a project's name of up to 200 characters, in percent-encoded UTF-8"
        raise invalid_parameter(PROJECT_HEADER, wanted) from None
