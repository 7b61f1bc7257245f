"""Moving aliases and rolling them back. Each change is one transaction, under its name's lock."""

from typing import Any

import sqlalchemy as sa

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_api.service.paging import Pager
from rlyard_api.service.registry import finding
from rlyard_api.service.registry.damage import require_sound
from rlyard_api.service.registry.promotion import check_move
from rlyard_api.service.registry.views import present_alias
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.policies import (
    Alias,
    AliasHistory,
    AliasList,
    AliasMove,
    HistoryQuery,
    MoveRequest,
    ProjectQuery,
    RollbackRequest,
)
from rlyard_schemas.records.webhooks import EventType
from rlyard_schemas.spec.references import Reference
from rlyard_store.database import Row, fields_of
from rlyard_store.integrations import outbox
from rlyard_store.registry import aliases, versions
from rlyard_store.store import Store

_PAGER = Pager(b"m")
_AUDITED = ("alias", "from_version", "to_version", "forced")


class Aliases:
    """An idempotency key that an alias has seen before gives the answer that it gave then."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._database, self._caller = store, store.database, caller

    def admit(self) -> None:
        """Call this first, to refuse a caller before its request is read."""
        self._caller.require(Scope.WRITE)

    def of(self, name: str, query: ProjectQuery) -> AliasList:
        self._caller.require(Scope.READ)
        with self._database.read() as connection:
            policy = finding.find_name(connection, self._caller, name, query.project)
            standing = aliases.of_policies(connection, [policy.serial])
        return AliasList(aliases=[present_alias(policy, move) for move in standing])

    def history(self, name: str, query: HistoryQuery) -> AliasHistory:
        self._caller.require(Scope.READ)
        before = _PAGER.start(query.page_token)
        with self._database.read() as connection:
            policy = finding.find_name(connection, self._caller, name, query.project)
            found = aliases.history(connection, policy, query.alias, query.page_size + 1, before)
        shown, token = _PAGER.cut(found, query.page_size)
        return AliasHistory(moves=[AliasMove(**fields_of(m)) for m in shown], next_page_token=token)

    def move(
        self,
        name: str,
        alias: str,
        request: MoveRequest,
        query: ProjectQuery,
        key: str | None = None,
    ) -> Alias:
        """A move to where it already points changes nothing."""
        if not request.force:
            self._require_sound(Reference(name, request.version), query)
        with self._database.write(urgent=True) as connection:
            policy = finding.lock_name(connection, self._caller, name, query.project)
            if earlier := _replay(connection, policy, alias, key, request.version):
                return earlier
            new = finding.whole_version(connection, policy, Reference(name, request.version))
            standing = aliases.find(connection, policy, alias)
            if standing and standing.to_version == new.version:
                if request.evaluation:  # Or a wrong one would seem to have passed.
                    check_move(connection, self._caller, request, new, new)
                return present_alias(policy, standing)
            _require_expected(name, alias, standing, request)
            old = standing and finding.whole_version(
                connection, policy, Reference(name, None, alias)
            )
            findings = check_move(connection, self._caller, request, new, old)
            history = {
                "reason": _reason(request, *findings.remarks or ["Moved on request."]),
                "evaluation_id": request.evaluation,
                "evidence": findings.evidence and findings.evidence.model_dump(mode="json"),
                "forced": findings.forced,
                "beneath": standing and standing.serial,
            }
            move = self._record(connection, policy, alias, new.version, key, history)
        return present_alias(policy, move)

    def roll_back(
        self,
        name: str,
        alias: str,
        request: RollbackRequest,
        query: ProjectQuery,
        key: str | None = None,
    ) -> Alias:
        """Undo the last move that has not been undone. It checks no spaces: they were there."""
        with self._database.write(urgent=True) as connection:
            policy = finding.lock_name(connection, self._caller, name, query.project, alias)
            if earlier := _replay(connection, policy, alias, key, None):
                return earlier
            standing = _standing(connection, policy, alias)
            _require_expected(name, alias, standing, request)
            version = _rollback_version(connection, policy, standing)
            history = {
                "reason": _reason(request, f"Rolled back from version {standing.to_version}."),
                "rollback": True,
                "beneath": standing.next_beneath,
            }
            move = self._record(connection, policy, alias, version, key, history)
        return present_alias(policy, move)

    def delete(self, name: str, alias: str, query: ProjectQuery) -> None:
        """Its history stays."""
        with self._database.write(urgent=True) as connection:
            policy = finding.lock_name(connection, self._caller, name, query.project)
            _standing(connection, policy, alias)
            self._record(connection, policy, alias, None, None, {"reason": "Deleted."})

    def _require_sound(self, reference: Reference, query: ProjectQuery) -> None:
        """Before the name is locked, since it reads a file."""
        self.admit()
        with self._database.read() as connection:
            policy = finding.find_name(connection, self._caller, reference.name, query.project)
            version = versions.resolve(connection, policy, reference)
        if version:
            require_sound(self._store, version)

    def _record(
        self,
        connection: sa.Connection,
        policy: Row,
        alias: str,
        version: int | None,
        key: str | None,
        history: dict[str, Any],
    ) -> Row:
        asker = {"key_name": self._caller.name, "idempotency_key": key}
        move = aliases.move(connection, policy, alias, version, **history, **asker)
        subject = {"id": f"{policy.name}@{alias}", "name": policy.name, "project": policy.project}
        news = subject | {"version": version} | dict(AliasMove(**fields_of(move)))
        outbox.publish(connection, EventType.POLICY_ALIAS_MOVED, policy.project, news)
        details = {name: getattr(move, name) for name in _AUDITED}
        audit.record(connection, self._caller, _action(move), policy.name, policy.project, details)
        return move


def _action(move: Row) -> Action:
    if move.to_version is None:
        return Action.ALIAS_DELETE
    return Action.ALIAS_ROLLBACK if move.rollback else Action.ALIAS_MOVE


def _standing(connection: sa.Connection, policy: Row, alias: str) -> Row:
    if standing := aliases.find(connection, policy, alias):
        return standing
    raise RefusalError(RefusalCode.NOT_FOUND, f"The policy {policy.name} has no alias {alias}.")


def _replay(
    connection: sa.Connection, policy: Row, alias: str, key: str | None, version: int | None
) -> Alias | None:
    """`version` is None for a rollback."""
    if not (key and (earlier := aliases.moved_with(connection, policy, alias, key))):
        return None
    if version == (None if earlier.rollback else earlier.to_version):
        return present_alias(policy, earlier)
    detail = f"This idempotency key made another move of {alias}. Use a new key."
    raise RefusalError(RefusalCode.IDEMPOTENCY_KEY_REUSED, detail)


def _require_expected(
    name: str, alias: str, standing: Row | None, request: RollbackRequest
) -> None:
    if request.expected not in (None, standing.to_version if standing else 0):
        found = f"is at version {standing.to_version}" if standing else "does not exist"
        wanted = f"at version {request.expected}" if request.expected else "to be new"
        detail = f"{name}@{alias} {found}, and was expected {wanted}. Look at its history."
        raise RefusalError(RefusalCode.WRONG_STATE, detail)


def _rollback_version(connection: sa.Connection, policy: Row, standing: Row) -> int:
    subject, number = f"{policy.name}@{standing.alias}", standing.rollback_version
    if number is None:
        detail = f"{subject} has no earlier version to roll back to."
    elif not versions.resolve(connection, policy, Reference(policy.name, number)):
        detail = f"{subject} would roll back to version {number}, which has been deleted."
    else:
        return int(number)
    raise RefusalError(RefusalCode.WRONG_STATE, f"{detail} Move it to a version of your choice.")


def _reason(request: RollbackRequest, *remarks: str) -> str:
    return " ".join([*remarks, f"Note: {request.note}"] if request.note else remarks)
