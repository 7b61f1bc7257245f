"""API keys. A revoked key keeps its row, so a service that has had keys never opens up again."""

import hashlib
import secrets

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.keys import Key, KeyRequest, NewKey
from rlyard_store.database import Now, fields_of
from rlyard_store.ids import new_id
from rlyard_store.tables.operations import api_keys

PREFIX = "rly_"

_BY_HASH = api_keys.select().where(api_keys.c.hash == sa.bindparam("hash"))
_ANY = sa.select(api_keys.select().exists())


def _hash(secret: str) -> str:
    """A key is long and random, unlike a password, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create(connection: sa.Connection, request: KeyRequest, secret: str | None = None) -> NewKey:
    secret = secret or f"{PREFIX}{secrets.token_urlsafe(32)}"
    statement = api_keys.insert().values(
        id=new_id("key"),
        name=request.name,
        hash=_hash(secret),
        scopes=list(dict.fromkeys(request.scopes)),
        project=request.project,
        created_at=Now(),
        expires_at=request.expires_at.timestamp() if request.expires_at else None,
    )
    return NewKey(key=secret, **fields_of(connection.execute(statement.returning(api_keys)).one()))


def find(connection: sa.Connection, secret: str) -> Key | None:
    row = connection.execute(_BY_HASH, {"hash": _hash(secret)}).one_or_none()
    return Key(**fields_of(row)) if row else None


def is_revoked(connection: sa.Connection, key_id: str) -> bool:
    query = sa.select(api_keys.c.revoked_at).where(api_keys.c.id == key_id)
    return connection.execute(query).scalar_one() is not None


def any_made(connection: sa.Connection) -> bool:
    return bool(connection.scalar(_ANY))


def oldest_first(connection: sa.Connection, project: str | None = None) -> list[Key]:
    query = api_keys.select().where(_within(project)).order_by(api_keys.c.created_at)
    return [Key(**fields_of(row)) for row in connection.execute(query)]


def revoke(connection: sa.Connection, key_id: str, project: str | None = None) -> Key:
    statement = api_keys.update().where(api_keys.c.id == key_id, _within(project))
    statement = statement.values(revoked_at=sa.func.coalesce(api_keys.c.revoked_at, Now()))
    if (row := connection.execute(statement.returning(api_keys)).one_or_none()) is None:
        raise RefusalError(RefusalCode.NOT_FOUND, f"There is no key {key_id}.")
    return Key(**fields_of(row))


def _within(project: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if project is None else api_keys.c.project == project
