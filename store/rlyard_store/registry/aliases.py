"""Aliases and their history. Whoever changes one has locked its name.

Each move notes the one `beneath` it, so an alias's moves form a stack, which a rollback pops.
"""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from rlyard_store.database import Now, Row
from rlyard_store.tables.policies import alias_moves, policy_aliases, policy_versions

_BENEATH = alias_moves.alias("beneath")
_MOVES = sa.select(
    alias_moves,
    _BENEATH.c.to_version.label("rollback_version"),
    _BENEATH.c.beneath.label("next_beneath"),
).outerjoin(_BENEATH, _BENEATH.c.serial == alias_moves.c.beneath)
_STANDING = _MOVES.join(policy_aliases, policy_aliases.c.move == alias_moves.c.serial)


def of_policies(connection: sa.Connection, policies: Collection[int]) -> Sequence[Row]:
    """Each alias, as the move that put it where it is."""
    query = _STANDING.where(policy_aliases.c.policy.in_(policies))
    return connection.execute(query.order_by(policy_aliases.c.alias)).all()


def find(connection: sa.Connection, policy: Row, alias: str) -> Row | None:
    """The move that put it where it is."""
    return connection.execute(_STANDING.where(_is_named(policy, alias))).one_or_none()


def moved_with(connection: sa.Connection, policy: Row, alias: str, key: str) -> Row | None:
    """The move that came with this idempotency key."""
    columns = alias_moves.c
    same = (columns.policy == policy.serial, columns.alias == alias, columns.idempotency_key == key)
    return connection.execute(_MOVES.where(*same)).one_or_none()


def move(
    connection: sa.Connection, policy: Row, alias: str, version: int | None, **history: Any
) -> Row:
    """Point an alias at a version, or with None delete it. Returns the move."""
    standing = policy_aliases.delete().where(_is_named(policy, alias))
    was = connection.scalar(standing.returning(policy_aliases.c.version))
    names = {"policy": policy.serial, "alias": alias}
    values = {"from_version": was, "to_version": version, "forced": False, "rollback": False}
    noted = alias_moves.insert().values(**names, **values | history, time=Now())
    serial = connection.scalar(noted.returning(alias_moves.c.serial))
    if version is not None:
        connection.execute(policy_aliases.insert().values(**names, version=version, move=serial))
    return connection.execute(_MOVES.where(alias_moves.c.serial == serial)).one()


def history(
    connection: sa.Connection, policy: Row, alias: str | None, limit: int, before: int | None
) -> Sequence[Row]:
    """Newest first."""
    query = alias_moves.select().where(alias_moves.c.policy == policy.serial)
    if alias is not None:
        query = query.where(alias_moves.c.alias == alias)
    if before is not None:
        query = query.where(alias_moves.c.serial < before)
    return connection.execute(query.order_by(alias_moves.c.serial.desc()).limit(limit)).all()


def evidence_of(connection: sa.Connection, version: Row, limit: int) -> list[dict[str, Any]]:
    """From the latest moves to a version that had to pass an evaluation."""
    columns = alias_moves.c
    query = sa.select(columns.evidence).where(
        columns.policy == version.policy,
        columns.to_version == version.version,
        columns.evidence.is_not(None),
    )
    return list(connection.scalars(query.order_by(columns.serial.desc()).limit(limit)))


def last_moved(connection: sa.Connection, limit: int) -> Sequence[Row]:
    """The `move` and its version's `files`, for the aliases that moved last, newest first."""
    query = sa.select(policy_aliases.c.move, policy_versions.c.files).join(policy_versions)
    return connection.execute(query.order_by(policy_aliases.c.move.desc()).limit(limit)).all()


def _is_named(policy: Row, alias: str) -> sa.ColumnElement[bool]:
    return sa.and_(policy_aliases.c.policy == policy.serial, policy_aliases.c.alias == alias)
