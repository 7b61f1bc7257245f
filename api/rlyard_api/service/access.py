"""Who is calling, what they may do, and how often."""

import math
import threading
import time
from dataclasses import dataclass

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.keys import Identity, KeyRequest, Scope
from rlyard_store import jobs, keys
from rlyard_store.database import Row
from rlyard_store.store import Store

LOOPBACK_ONLY = "With no keys, this service answers only at a loopback address, to no other site."

_BURST_SECONDS = 2
_MOST_REMEMBERED = 10_000
_NEEDS_A_KEY = "This service needs a key: `Authorization: Bearer KEY`, or RLYARD_API_KEY."
_REVOKED = "This key has been revoked."


@dataclass(frozen=True)
class Caller:
    scopes: frozenset[Scope]
    project: str | None = None
    key_id: str | None = None
    key_name: str | None = None

    @property
    def name(self) -> str | None:
        """As `created_by` and the audit log give it. A service with no keys knows no names."""
        return self.key_name

    def identity(self) -> Identity:
        return Identity(
            key_id=self.key_id,
            key_name=self.key_name,
            scopes=[s for s in Scope if (s in self.scopes if s == Scope.ACT else self.may(s))],
            project=self.project,
        )

    def require_still_valid(self, connection: sa.Connection) -> None:
        """For a stream, which outlasts the check that let it in."""
        if self.key_id is None and keys.any_made(connection):
            raise RefusalError(RefusalCode.UNAUTHENTICATED, _NEEDS_A_KEY)
        if self.key_id and keys.is_revoked(connection, self.key_id):
            raise RefusalError(RefusalCode.UNAUTHENTICATED, _REVOKED)

    def may(self, scope: Scope) -> bool:
        including = {Scope.READ, Scope.ADMIN} if scope == Scope.ACT else {Scope.ADMIN}
        return bool(self.scopes & {scope, *including})

    def require(self, scope: Scope, because: str = "") -> None:
        if not self.may(scope):
            detail = f"This needs a key with the {scope} scope{because and f', because {because}'}."
            raise RefusalError(RefusalCode.FORBIDDEN, detail)

    def sees(self, project: str) -> bool:
        return self.project in (None, project)

    def require_project(self, project: str) -> None:
        if not self.sees(project):
            detail = f"This key is for the project {self.project} only."
            raise RefusalError(RefusalCode.FORBIDDEN, detail)

    def job(self, connection: sa.Connection, job_id: str, scope: Scope) -> Row:
        """Locked, if it is to be written. Another project's job looks as if it did not exist."""
        self.require(scope)
        return jobs.get(connection, job_id, project=self.project, lock=scope == Scope.WRITE)


OWNER = Caller(frozenset(Scope) - {Scope.ACT})  # `read` includes it.


class Gate:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._pace = _Pace(store.settings.max_requests_per_second)
        self._has_had_keys = False

    def install_bootstrap_key(self, secret: str) -> None:
        """Once only: if it has been revoked, it stays revoked."""
        with self._database.write_alone() as connection:
            if not keys.find(connection, secret):
                keys.create(connection, KeyRequest(name="bootstrap", scopes=[Scope.ADMIN]), secret)

    def needs_keys(self) -> bool:
        if not self._has_had_keys:
            with self._database.read() as connection:
                self._has_had_keys = keys.any_made(connection)
        return self._has_had_keys

    def admit(self, secret: str | None, address: str) -> Caller:
        key = None
        if (needs_keys := self.needs_keys()) and secret:
            with self._database.read() as connection:
                key = keys.find(connection, secret)
        self._pace.count(key.id if key else address)
        if not needs_keys:
            return OWNER
        if key and not key.revoked_at:
            return Caller(frozenset(map(Scope, key.scopes)), key.project, key.id, key.name)
        detail = _REVOKED if key else "This key is not known." if secret else _NEEDS_A_KEY
        raise RefusalError(RefusalCode.UNAUTHENTICATED, detail)


class _Pace:
    """A leaky bucket for each caller, kept as the moment at which it will be empty."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._empty_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def count(self, caller: str) -> None:
        now, cost = time.monotonic(), 1 / self._per_second
        with self._lock:
            backlog = max(self._empty_at.pop(caller, now) - now, 0)
            wait = backlog - max(_BURST_SECONDS - cost, 0)
            self._empty_at[caller] = now + backlog + (0 if wait > 0 else cost)
            if len(self._empty_at) > _MOST_REMEMBERED:
                del self._empty_at[next(iter(self._empty_at))]
        if wait > 0:
            limit = f"{self._per_second:g} a second (RLYARD_MAX_REQUESTS_PER_SECOND)"
            detail = f"Too many requests. The limit is {limit}."
            raise RefusalError(RefusalCode.RATE_LIMITED, detail, retry_after=math.ceil(wait))
