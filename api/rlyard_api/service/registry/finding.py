"""From a name or a reference to the rows that a caller may see."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.spec.references import Reference
from rlyard_store.database import Row
from rlyard_store.objects import StoredFile
from rlyard_store.registry import aliases, names, versions
from rlyard_store.results.checkpoints import unpack_files


class FoundVersion(NamedTuple):
    """A version, for a job to start from or an evaluation to play."""

    reference: str  # As `name@3`.
    project: str
    files: dict[str, StoredFile]
    bundle: str | None
    settings: dict[str, Any]  # Its job's `resolved`. An upload's has no `resources`.

    @property
    def file(self) -> StoredFile:
        return self.files[POLICY_FILE]


def find_version(
    connection: sa.Connection, caller: Caller, reference: str, project: str | None = None
) -> FoundVersion:
    caller.require(Scope.READ)
    wanted = parse_reference(reference)
    row = whole_version(connection, find_referenced(connection, caller, wanted, project), wanted)
    files = unpack_files(row.files)
    return FoundVersion(reference_of(row), row.project, files, row.bundle, row.spec)


def find_nearest_version(
    connection: sa.Connection, caller: Caller, reference: str, project: str | None
) -> FoundVersion:
    """In `project` if that has the name, and otherwise in the only one that does."""
    caller.require(Scope.READ)
    is_there = project in projects_with(connection, caller, parse_reference(reference).name)
    return find_version(connection, caller, reference, project if is_there else None)


def reference_of(version: Row) -> str:
    return str(Reference(version.name, version.version))


def parse_reference(text: str) -> Reference:
    try:
        return Reference.parse(text)
    except ValueError as error:
        raise invalid_parameter("reference", str(error)) from None


def projects_with(connection: sa.Connection, caller: Caller, name: str) -> dict[str, Row]:
    """The name's row in each project that the caller sees."""
    return {row.project: row for row in names.called(connection, name) if caller.sees(row.project)}


def find_name(connection: sa.Connection, caller: Caller, name: str, project: str | None) -> Row:
    """In `project`, or in the only one that has it. Another project's looks as if it were not."""
    return find_referenced(connection, caller, Reference(name), project)


def find_referenced(
    connection: sa.Connection, caller: Caller, reference: Reference, project: str | None
) -> Row:
    """As `find_name`, but an alias that only one project has settles which is meant.

    So the callers of `name@alias` carry on when another project publishes under that name.
    """
    name, alias = reference.name, reference.alias
    found = projects_with(connection, caller, name)
    if project is None and len(found) > 1 and alias:
        found = {
            p: row for p, row in found.items() if aliases.find(connection, row, alias)
        } or found
    if project is None and len(found) > 1:
        detail = f"is required, since {name} is a policy in each of {', '.join(found)}"
        raise invalid_parameter("project", detail)
    if (policy := found.get(project) if project else next(iter(found.values()), None)) is None:
        place = f" in the project {project}" if project else ""
        raise RefusalError(RefusalCode.NOT_FOUND, f"There is no policy {name}{place}.")
    return policy


def lock_name(
    connection: sa.Connection,
    caller: Caller,
    name: str,
    project: str | None,
    alias: str | None = None,
) -> Row:
    """For a change to its versions or aliases."""
    caller.require(Scope.WRITE)
    policy = find_referenced(connection, caller, Reference(name, None, alias), project)
    return names.lock(connection, name, policy.project)


def brief_version(connection: sa.Connection, policy: Row, reference: Reference) -> Row:
    if (version := versions.resolve(connection, policy, reference)) is None:
        what = f"alias {reference.alias}" if reference.alias else f"version {reference.version}"
        raise RefusalError(RefusalCode.NOT_FOUND, f"The policy {policy.name} has no {what}.")
    return version


def whole_version(connection: sa.Connection, policy: Row, reference: Reference) -> Row:
    if version := versions.get(connection, brief_version(connection, policy, reference).id):
        return version
    raise RefusalError(RefusalCode.NOT_FOUND, f"{reference} has just been deleted.")
