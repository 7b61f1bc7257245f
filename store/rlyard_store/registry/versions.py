"""The versions of named policies, and the drafts that they begin as."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.spec.references import Reference
from rlyard_store.database import Now, Row
from rlyard_store.tables.policies import policy_aliases, policy_versions

ALL_VERSIONS = "policies"

_COLUMNS = policy_versions.c
_IS_DRAFT = _COLUMNS.version.is_(None)
_OF_POLICY = _COLUMNS.policy == sa.bindparam("policy")
_ALIASED = sa.select(policy_aliases.c.version).where(
    policy_aliases.c.policy == sa.bindparam("policy"),
    policy_aliases.c.alias == sa.bindparam("alias"),
)
# Built once, and with only what acting needs, since each request for actions runs one of them.
_BRIEF = sa.select(
    *_COLUMNS["id", "name", "project", "version", "checkpoint_id", "files", "error"]
).where(_OF_POLICY)
_BY_ALIAS = _BRIEF.where(_COLUMNS.version == _ALIASED.scalar_subquery())
_BY_NUMBER = _BRIEF.where(_COLUMNS.version == sa.bindparam("version"))
_LATEST = _BRIEF.order_by(_COLUMNS.version.desc()).limit(1)


def prefix(version_id: str) -> str:
    """Every file of a version lies under this, where nothing that tidies jobs looks."""
    return f"{ALL_VERSIONS}/{version_id}"


def resolve(connection: sa.Connection, policy: Row, reference: Reference) -> Row | None:
    """The version in brief. `get` gives the rest."""
    query = _BY_ALIAS if reference.alias else _BY_NUMBER if reference.version else _LATEST
    values = {"policy": policy.serial, "alias": reference.alias, "version": reference.version}
    return connection.execute(query, values).one_or_none()


def get(connection: sa.Connection, version_id: str) -> Row | None:
    """A version, or a draft."""
    query = policy_versions.select().where(_COLUMNS.id == version_id)
    return connection.execute(query).one_or_none()


def newest_first(
    connection: sa.Connection, policy: Row, limit: int, before: int | None
) -> Sequence[Row]:
    """With each one's number as the `serial` that pages go by."""
    shown = [column for column in _COLUMNS if column is not _COLUMNS.provenance]
    query = sa.select(*shown, _COLUMNS.version.label("serial")).where(_OF_POLICY)
    if before is not None:
        query = query.where(_COLUMNS.version < sa.literal(before, sa.BigInteger))
    query = query.order_by(_COLUMNS.version.desc()).limit(limit)
    return connection.execute(query, {"policy": policy.serial}).all()


def requested_with(connection: sa.Connection, name: str, idempotency_key: str) -> Sequence[Row]:
    """The versions and drafts, of any project, that came with this key."""
    query = sa.select(*_COLUMNS["id", "project", "request"]).where(
        _COLUMNS.name == name, _COLUMNS.idempotency_key == idempotency_key
    )
    return connection.execute(query).all()


def create_draft(connection: sa.Connection, *, is_exported: bool, **columns: Any) -> None:
    """Raises IntegrityError if its idempotency key has just been used."""
    times = {"created_at": Now(), "finished_at": Now() if is_exported else None}
    connection.execute(policy_versions.insert().values(**columns, **times))


def publish(
    connection: sa.Connection,
    draft: Row,
    policy: Row,
    number: int,
    provenance: str,
    created_by: str | None,
) -> Row:
    """The caller has locked the name."""
    values = {"policy": policy.serial, "version": number, "provenance": provenance}
    statement = policy_versions.update().where(_COLUMNS.id == draft.id)
    statement = statement.values(**values, created_by=created_by, published_at=Now())
    return connection.execute(statement.returning(policy_versions)).one()


def delete(connection: sa.Connection, version_id: str) -> None:
    connection.execute(policy_versions.delete().where(_COLUMNS.id == version_id))


def discard_draft(connection: sa.Connection, draft_id: str) -> bool:
    """False if it has been published, or has gone."""
    statement = policy_versions.delete().where(_COLUMNS.id == draft_id, _IS_DRAFT)
    return bool(connection.execute(statement).rowcount)


def discard_old_drafts(connection: sa.Connection, seconds: float) -> None:
    """Nobody has come back for them. Their files become orphans."""
    is_old = _COLUMNS.created_at < Now() - seconds
    connection.execute(policy_versions.delete().where(_IS_DRAFT, is_old))


def any_published(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(_COLUMNS.policy.is_not(None)))))
