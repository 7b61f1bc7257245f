"""Turning a spec into a queued job."""

from typing import Any

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_api.service.bundles import hold_bundle
from rlyard_api.service.jobs import present, require_code_if_needed, require_room
from rlyard_api.service.refusals import blaming
from rlyard_api.service.results import choose_checkpoint
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.jobs import Job
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.spec.admission import check_limits
from rlyard_schemas.spec.drafts import Draft, DraftRequest, read_draft
from rlyard_schemas.spec.equality import canonical
from rlyard_schemas.spec.job import JobSpec, StartSpec
from rlyard_schemas.spec.validation import read_request, read_spec
from rlyard_store import jobs
from rlyard_store.ids import new_id
from rlyard_store.objects import DamagedFileError
from rlyard_store.results import checkpoints
from rlyard_store.results.checkpoints import Saved
from rlyard_store.store import Store


class Submission:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def validate(self, source: bytes | str) -> JobSpec:
        return self.complete(self.admit(source))

    def read_draft(self, source: bytes) -> Draft:
        self._caller.require(Scope.WRITE)
        limits = self._store.settings
        return read_draft(read_request(source, DraftRequest, limits), limits)

    def complete(self, admitted: JobSpec) -> JobSpec:
        """The checks that need the database, and what the job takes on from start_from's."""
        spec = self._with_code(admitted)
        if spec.start_from:
            self.find_origin(spec.start_from)
        return spec

    def submit(self, source: bytes | str, idempotency_key: str | None = None) -> Job:
        """Queue a job. A key that the project has seen before gives the job that it made then."""
        spec = self.admit(source)
        if earlier := self._replay(spec, idempotency_key):
            return earlier
        job_id, complete = new_id("job"), self._with_code(spec)
        origin = self.copy_origin(spec.start_from, job_id) if spec.start_from else None
        try:
            with self._store.database.write() as connection:
                require_room(connection, spec.project, self._store.settings)
                row = jobs.create(connection, complete, job_id, idempotency_key, origin)
                job = present(connection, row)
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
        require_code_if_needed(caller, spec.as_submitted())
        check_limits(spec, limits)
        return spec

    def _with_code(self, spec: JobSpec) -> JobSpec:
        """A job that starts from another runs that one's bundle, unless it says otherwise."""
        if spec.start_from:
            with blaming("start_from"), self._store.database.read() as connection:
                origin = self._caller.job(connection, spec.start_from.job, Scope.READ)
            if origin.spec.get("bundle") and "bundle" not in spec.model_fields_set:
                self._caller.require(Scope.CODE, because=f"it takes on the bundle of {origin.id}")
                spec = spec.model_copy(update={"bundle": origin.spec["bundle"]})
            if origin.resolved and origin.resolved["network"].get("entry_point"):
                self._caller.require(Scope.CODE, because=f"{origin.id} has a network of its own")
        if spec.bundle:
            hold_bundle(self._store, self._caller, spec.bundle)
        return spec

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
            job = self._caller.job(connection, start.job, Scope.READ)
            return choose_checkpoint(connection, job, start.checkpoint)

    def copy_origin(self, start: StartSpec, job_id: str) -> dict[str, Any]:
        """The new job gets files of its own, since the other may prune these or be deleted."""
        saved, prefix = self.find_origin(start), checkpoints.job_prefix(job_id)
        try:
            files = {
                name: self._store.objects.copy(saved.files[name], f"{prefix}/origin/{name}")
                for name in (POLICY_FILE, STATE_FILE)
            }
        except DamagedFileError as error:
            if self.find_origin(start).id != saved.id:  # Pruned just now, by a running job.
                return self.copy_origin(start, job_id)
            raise RefusalError(RefusalCode.DAMAGED, f"{saved.id} is damaged: {error}.") from error
        return {"checkpoint": saved.id, "files": checkpoints.pack_files(files)}


def as_stored(spec: JobSpec, earlier: dict[str, Any]) -> dict[str, Any]:
    """With the bundle that an `earlier` spec took on from start_from's job, which may be gone."""
    inherited = {"bundle": earlier["bundle"]} if spec.start_from and "bundle" in earlier else {}
    return inherited | spec.as_submitted()
