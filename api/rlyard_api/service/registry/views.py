"""The rows of named policies, as the records that callers get."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from rlyard_api.service.evaluations.evidence import MOST_EVIDENCE, evidence_for
from rlyard_api.service.registry.provenance import evidence_in
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.evaluations.records import Evidence
from rlyard_schemas.records.policies import (
    Alias,
    NamedPolicy,
    PolicyVersion,
    PolicyVersionSummary,
)
from rlyard_schemas.spec.job import EnvSpec
from rlyard_store.database import Row, as_datetime, fields_of
from rlyard_store.registry import aliases


def present_names(connection: sa.Connection, policies: Sequence[Row]) -> list[NamedPolicy]:
    standing: dict[int, dict[str, int]] = {policy.serial: {} for policy in policies}
    for move in aliases.of_policies(connection, list(standing)):
        standing[move.policy][move.alias] = move.to_version
    return [NamedPolicy(aliases=standing[each.serial], **fields_of(each)) for each in policies]


def present_versions(
    connection: sa.Connection, policy: Row, versions: Sequence[Row]
) -> list[PolicyVersionSummary]:
    standing = aliases.of_policies(connection, [policy.serial])
    return [PolicyVersionSummary(**_fields(version, standing)) for version in versions]


def present_version(connection: sa.Connection, version: Row) -> PolicyVersion:
    """What was known at publishing, or let an alias move to it, outlives its evaluation."""
    fields = _fields(version, aliases.of_policies(connection, [version.policy]))
    live = evidence_for(connection, version.project, fields["sha256"])
    gates = (Evidence(**each) for each in aliases.evidence_of(connection, version, MOST_EVIDENCE))
    by_id = {each.id: each for each in (*evidence_in(version.provenance), *gates, *live)}
    evidence = sorted(by_id.values(), key=lambda each: each.finished_at, reverse=True)
    return PolicyVersion(**fields, evaluations=evidence)


def present_alias(policy: Row, move: Row) -> Alias:
    return Alias(
        name=policy.name,
        project=policy.project,
        alias=move.alias,
        version=move.to_version,
        rollback_version=move.rollback_version,
        reason=move.reason,
        moved_at=as_datetime(move.time),
    )


def _fields(version: Row, standing: Sequence[Row]) -> dict[str, Any]:
    file = version.files[POLICY_FILE]
    return version._asdict() | {
        "aliases": [move.alias for move in standing if move.to_version == version.version],
        "algorithm": version.spec["algorithm"]["name"],
        "env": EnvSpec(**version.spec["env"]).name,
        "sha256": file["sha256"],
        "size_bytes": file["size"],
        "servable": version.error is None,
        "unservable_reason": version.error and version.error["message"],
        "created_at": as_datetime(version.published_at),
    }
