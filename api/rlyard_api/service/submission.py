"""Turning a spec into a queued job."""

from typing import Any

import sqlalchemy as sa

from rlyard_api.service import audit, priorities
from rlyard_api.service.access import Caller
from rlyard_api.service.bundles import hold_bundle
from rlyard_api.service.jobs import present, require_code_if_needed, require_room
from rlyard_api.service.refusals import blaming
from rlyard_api.service.registry.finding import FoundVersion, find_nearest_version
from rlyard_api.service.results import choose_checkpoint
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.jobs import Job
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.spec.admission import check_limits
from rlyard_schemas.spec.drafts import Draft, DraftRequest, read_draft
from rlyard_schemas.spec.equality import canonical
from rlyard_schemas.spec.job import JobSpec, StartSpec
from rlyard_schemas.spec.references import Reference
from rlyard_schemas.spec.validation import read_request, read_spec
from rlyard_store import jobs
from rlyard_store.ids import new_id
from rlyard_store.objects import DamagedFileError, StoredFile
from rlyard_store.results import checkpoints
from rlyard_store.results.checkpoints import Saved
from rlyard_store.store import Store


class Submission:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller
        self._versions: dict[str, FoundVersion] = {}  # So that an alias is read only once.

    def validate(self, source: bytes | str) -> JobSpec:
        """The spec as a job would keep it."""
        spec = self.check(source)
        self.require_priority(spec)
        return spec

    def check(self, source: bytes | str) -> JobSpec:
        """Every check but that of its priority."""
        spec = self._with_code(self.admit(source))
        if spec.start_from and spec.start_from.job:
            self.find_origin(spec.start_from)
        return spec

    def require_priority(self, spec: JobSpec) -> None:
        with self._store.database.read() as connection:
            priorities.require(connection, spec)

    def read_draft(self, source: bytes) -> Draft:
        self._caller.require(Scope.WRITE)
        limits = self._store.settings
        return read_draft(read_request(source, DraftRequest, limits), limits)

    def complete(self, admitted: JobSpec) -> JobSpec:
        """The checks that need the database, and what the job takes on from start_from's.

        A named policy is pinned as `name@3`, so that all the jobs of a study start alike.
        """
        spec = self._with_code(admitted)
        if spec.start_from and spec.start_from.policy:
            pinned = StartSpec(policy=self._version(spec.start_from.policy).reference)
            return spec.model_copy(update={"start_from": pinned})
        if spec.start_from:
            self.find_origin(spec.start_from)
        return spec

    def submit(self, source: bytes | str, idempotency_key: str | None = None) -> Job:
        """Queue a job. A key that the project has seen before gives the job that it made then."""
        spec = self.admit(source)
        if earlier := self._replay(spec, idempotency_key):
            return earlier
        self.require_priority(spec)
        caller, job_id, complete = self._caller, new_id("job"), self._with_code(spec)
        origin = self.copy_origin(spec.start_from, job_id) if spec.start_from else None
        try:
            with self._store.database.write() as connection:
                require_room(connection, spec.project, self._store.settings)
                row = jobs.create(
                    connection, complete, job_id, idempotency_key, origin, created_by=caller.name
                )
                about = {"algorithm": spec.algorithm.name, "env": spec.env.name}
                audit.record_work(connection, caller, Action.JOB_SUBMIT, row, **about)
                job = present(connection, priorities.cap(connection, row))
        except sa.exc.IntegrityError:
            if earlier := self._replay(spec, idempotency_key):  # It came twice at once.
                return earlier
            raise
        self._store.broker.wake(row.needs_gpu)
        return job

    def admit(self, source: bytes | str) -> JobSpec:
        """The checks that need no database."""
        caller, limits = self._caller, self._store.settings
        caller.require(Scope.WRITE)
        spec = read_spec(source, limits)
        if caller.project and "project" not in spec.model_fields_set:
            spec = spec.model_copy(update={"project": caller.project})
        caller.require_project(spec.project)
        require_code_if_needed(caller, spec.as_submitted(), limits)
        check_limits(spec, limits)
        return spec

    def _with_code(self, spec: JobSpec) -> JobSpec:
        """A job that starts from a job or a policy runs its bundle, unless it says otherwise."""
        if spec.start_from:
            origin, bundle, resolved = self._code_of(spec.start_from, spec.project)
            if bundle and "bundle" not in spec.model_fields_set:
                self._caller.require(Scope.CODE, because=f"it takes on the bundle of {origin}")
                spec = spec.model_copy(update={"bundle": bundle})
            if resolved and resolved["network"].get("entry_point"):
                self._caller.require(Scope.CODE, because=f"{origin} has a network of its own")
        if spec.bundle:
            hold_bundle(self._store, self._caller, spec.bundle)
        return spec

    def _code_of(
        self, start: StartSpec, project: str
    ) -> tuple[str, str | None, dict[str, Any] | None]:
        """What it is called, its bundle, and its resolved settings."""
        if start.policy:
            version = self._version(start.policy, project)
            return version.reference, version.bundle, version.settings
        with blaming("start_from"), self._store.database.read() as connection:
            job = self._caller.job(connection, start.job or "", Scope.READ)
        return job.id, job.spec.get("bundle"), job.resolved

    def _version(self, reference: str, project: str | None = None) -> FoundVersion:
        if reference not in self._versions:
            with blaming("start_from"), self._store.database.read() as connection:
                found = find_nearest_version(connection, self._caller, reference, project)
            self._versions[reference] = found
        return self._versions[reference]

    def _replay(self, spec: JobSpec, idempotency_key: str | None) -> Job | None:
        if not idempotency_key:
            return None
        with self._store.database.read() as connection:
            if not (earlier := jobs.submitted_with(connection, spec.project, idempotency_key)):
                return None
            if canonical(earlier.spec) == canonical(as_stored(spec, earlier.spec)):
                return present(connection, earlier)
        raise RefusalError(
            RefusalCode.IDEMPOTENCY_KEY_REUSED,
            f"This idempotency key made job {earlier.id} from another spec. Use a new key.",
        )

    def find_origin(self, start: StartSpec) -> Saved:
        with blaming("start_from"), self._store.database.read() as connection:
            job = self._caller.job(connection, start.job or "", Scope.READ)
            return choose_checkpoint(connection, job, start.checkpoint)

    def copy_origin(self, start: StartSpec, job_id: str) -> dict[str, Any]:
        """The new job gets files of its own, since the other may prune these or be deleted."""
        if start.policy:
            return self._copy_version(self._version(start.policy), job_id)
        saved = self.find_origin(start)
        try:
            return {"checkpoint": saved.id, "files": self._copy(saved.files, job_id)}
        except DamagedFileError as error:
            if self.find_origin(start).id != saved.id:  # Pruned just now, by a running job.
                return self.copy_origin(start, job_id)
            raise RefusalError(RefusalCode.DAMAGED, f"{saved.id} is damaged: {error}.") from error

    def _copy_version(self, version: FoundVersion, job_id: str) -> dict[str, Any]:
        try:
            files = self._copy(version.files, job_id)
        except DamagedFileError as error:
            detail = f"{version.reference} is damaged, or has just been deleted: {error}."
            raise RefusalError(RefusalCode.DAMAGED, detail) from error
        return {"checkpoint": None, "policy": version.reference, "files": files}

    def _copy(self, files: dict[str, StoredFile], job_id: str) -> dict[str, Any]:
        """A version that was uploaded has no training state."""
        prefix, copy = f"{checkpoints.job_prefix(job_id)}/origin", self._store.objects.copy
        names = [name for name in (POLICY_FILE, STATE_FILE) if name in files]
        return checkpoints.pack_files({n: copy(files[n], f"{prefix}/{n}") for n in names})


def as_stored(spec: JobSpec, earlier: dict[str, Any]) -> dict[str, Any]:
    """With what an `earlier` spec took from start_from, which may have gone or moved on since.

    That is its bundle, and in a study the version that an alias meant.
    """
    inherited = {"bundle": earlier["bundle"]} if spec.start_from and "bundle" in earlier else {}
    submitted, start = inherited | spec.as_submitted(), earlier.get("start_from") or {}
    if spec.start_from and spec.start_from.policy and start.get("policy"):
        asked, kept = Reference.parse(spec.start_from.policy), Reference.parse(start["policy"])
        if asked.name == kept.name and kept.version and not asked.version:
            return submitted | {"start_from": start}
    return submitted
