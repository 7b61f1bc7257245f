"""Listing named policies and their versions, and deleting a version."""

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_api.service.paging import Pager
from rlyard_api.service.registry import finding, views
from rlyard_api.service.registry.drafts import delete_files
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.policies import (
    NamedPolicyPage,
    NamedPolicyQuery,
    PolicyVersion,
    PolicyVersionPage,
    ProjectQuery,
    VersionQuery,
)
from rlyard_store.registry import aliases, names, versions
from rlyard_store.store import Store

_NAMES, _VERSIONS = Pager(b"p"), Pager(b"v")


class Catalog:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._database, self._caller = store, store.database, caller

    def page(self, query: NamedPolicyQuery) -> NamedPolicyPage:
        self._caller.require(Scope.READ)
        if query.project is not None and not self._caller.sees(query.project):
            return NamedPolicyPage(policies=[], next_page_token=None)
        project, before = self._caller.project or query.project, _NAMES.start(query.page_token)
        with self._database.read() as connection:
            found = names.newest_first(connection, query.page_size + 1, before, project, query.name)
            shown, token = _NAMES.cut(found, query.page_size)
            policies = views.present_names(connection, shown)
        return NamedPolicyPage(policies=policies, next_page_token=token)

    def versions(self, name: str, query: VersionQuery) -> PolicyVersionPage:
        self._caller.require(Scope.READ)
        before = _VERSIONS.start(query.page_token)
        with self._database.read() as connection:
            policy = finding.find_name(connection, self._caller, name, query.project)
            found = versions.newest_first(connection, policy, query.page_size + 1, before)
            shown, token = _VERSIONS.cut(found, query.page_size)
            presented = views.present_versions(connection, policy, shown)
        return PolicyVersionPage(versions=presented, next_page_token=token)

    def get(self, reference: str, query: ProjectQuery) -> PolicyVersion:
        self._caller.require(Scope.READ)
        wanted = finding.parse_reference(reference)
        with self._database.read() as connection:
            policy = finding.find_referenced(connection, self._caller, wanted, query.project)
            version = finding.whole_version(connection, policy, wanted)
            return views.present_version(connection, version)

    def delete(self, reference: str, query: ProjectQuery) -> None:
        """Only by its number, since a bare name might be meant as all of its versions."""
        self._caller.require(Scope.WRITE)
        wanted = finding.parse_reference(reference)
        with self._database.write(urgent=True) as connection:
            policy = finding.lock_name(connection, self._caller, wanted.name, query.project)
            version = finding.brief_version(connection, policy, wanted)
            standing = aliases.of_policies(connection, [policy.serial])
            if held := [move.alias for move in standing if move.to_version == version.version]:
                detail = f"{finding.reference_of(version)} is under the alias {', '.join(held)}."
                raise RefusalError(RefusalCode.WRONG_STATE, f"{detail} Move or delete that first.")
            if not wanted.version:
                example = finding.reference_of(version)
                raise invalid_parameter("reference", f"must name one version, as {example} does")
            versions.delete(connection, version.id)
            action, details = Action.VERSION_DELETE, {"version": version.version}
            audit.record(connection, self._caller, action, policy.name, policy.project, details)
        delete_files(self._store, version.id)
