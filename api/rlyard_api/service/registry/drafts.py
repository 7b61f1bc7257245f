"""Beginning a version: its files are copied in, and the workers are asked for its ONNX files."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_api.service.bundles import hold_bundle
from rlyard_api.service.policies import require_exporters
from rlyard_api.service.refusals import needing_temporary_space
from rlyard_api.service.registry import policy_file
from rlyard_api.service.registry.finding import find_name, projects_with
from rlyard_api.service.registry.policy_file import NotAPolicyError
from rlyard_api.service.results import choose_checkpoint
from rlyard_schemas.checkpoints import ONNX_FILES, POLICY_FILE, STATE_FILE
from rlyard_schemas.errors import (
    RefusalCode,
    RefusalError,
    SpecError,
    invalid_parameter,
    invalid_request,
)
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.policies import PublishRequest, UploadQuery
from rlyard_store import jobs
from rlyard_store.database import Row
from rlyard_store.ids import new_id
from rlyard_store.objects import DamagedFileError, StorageError, StoredFile
from rlyard_store.registry import versions
from rlyard_store.results import checkpoints, exports
from rlyard_store.results.checkpoints import Saved
from rlyard_store.store import Store


class _Ask(NamedTuple):
    """What tells one request for a version from another. Each is a column of the draft."""

    name: str
    idempotency_key: str | None
    request: str


class Drafts:
    """`of_checkpoint` and `of_file` each give a draft's id, for `Publishing.finish`.

    An idempotency key that the name has seen before gives the draft or version that it made.
    """

    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def admit(self, size: int) -> None:
        """Call this as a file arrives, to refuse it without waiting for the rest."""
        self._caller.require(Scope.WRITE)
        policy_file.check_size(size, self._store.settings)

    def of_checkpoint(
        self, name: str, request: PublishRequest, query: UploadQuery, key: str | None = None
    ) -> str:
        self._caller.require(Scope.WRITE)
        if query.bundle:
            raise invalid_parameter("bundle", "only goes with a file; a job's version has its own")
        ask = _Ask(name, key, f"{request.job} {request.checkpoint}")
        if earlier := self._replay(ask, query.project):
            return earlier
        job, saved = self._checkpoint(request)
        if query.project not in (None, job.project):
            raise invalid_parameter("project", f"must be {job.project}, which is the job's")
        try:
            return self._copy_checkpoint(ask, job, saved)
        except (DamagedFileError, NotAPolicyError) as error:
            if self._checkpoint(request)[1].id != saved.id:  # Pruned just now, by a running job.
                return self.of_checkpoint(name, request, query, key)
            detail = f"Checkpoint {saved.id} is damaged: {str(error).removesuffix('.')}."
            raise RefusalError(RefusalCode.DAMAGED, detail) from error

    def of_file(
        self, name: str, source: IO[bytes], query: UploadQuery, key: str | None = None
    ) -> str:
        self.admit(source.seek(0, 2))
        with _scratch_file() as path:
            source.seek(0)
            with path.open("w+b") as file:
                shutil.copyfileobj(source, file)
                file.seek(0)
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            ask = _Ask(name, key, f"{digest} {query.bundle}")
            return self._replay(ask, query.project) or self._take_file(ask, path, query)

    def _checkpoint(self, request: PublishRequest) -> tuple[Row, Saved]:
        with self._store.database.read() as connection:
            job = jobs.get(connection, request.job, project=self._caller.project)
            return job, choose_checkpoint(connection, job, request.checkpoint)

    def _copy_checkpoint(self, ask: _Ask, job: Row, saved: Saved) -> str:
        objects, exported = self._store.objects, self._exported(saved)
        if len(exported) < len(ONNX_FILES):
            with self._store.database.read() as connection:
                require_exporters(connection, job.resolved, job, saved.id)
        with _scratch_file() as path:
            objects.download(saved.files[POLICY_FILE], path)
            spaces = policy_file.describe(path).spaces
        if not objects.is_intact(saved.files[STATE_FILE]):
            raise DamagedFileError("its training state is missing or altered")
        sources = {name: saved.files[name] for name in (POLICY_FILE, STATE_FILE)} | exported
        prefix = versions.prefix(draft_id := new_id("version"))
        files = {name: objects.copy(file, f"{prefix}/{name}") for name, file in sources.items()}
        origin = {"job_id": job.id, "checkpoint_id": saved.id, "step": saved.step}
        about = {"spec": job.resolved, "bundle": job.spec.get("bundle"), "spaces": dict(spaces)}
        return self._create(draft_id, ask, job.project, files, **origin, **about)

    def _exported(self, saved: Saved) -> dict[str, StoredFile]:
        """The ONNX files that a worker has already made of a checkpoint."""
        with self._store.database.read() as connection:
            found = {name: exports.find(connection, saved.id, d) for d, name in ONNX_FILES.items()}
        made = {name: StoredFile(**row.file) for name, row in found.items() if row and row.file}
        return {name: file for name, file in made.items() if self._store.objects.is_intact(file)}

    def _take_file(self, ask: _Ask, path: Path, query: UploadQuery) -> str:
        project = self._project_for(ask.name, query.project)
        try:
            found = policy_file.describe(path)
            policy_file.check_network(found, path.stat().st_size, self._store.settings)
        except NotAPolicyError as error:
            raise RefusalError(RefusalCode.INVALID_REQUEST, f"The file {error}") from None
        if found.settings["network"]["entry_point"]:
            self._caller.require(Scope.CODE, because="the file names a network to import")
        if query.bundle:
            self._hold_bundle(query.bundle)
        with self._store.database.read() as connection:
            require_exporters(connection, found.settings, None, "this policy")
        prefix = versions.prefix(draft_id := new_id("version"))
        files = {POLICY_FILE: self._store.objects.upload(path, f"{prefix}/{POLICY_FILE}")}
        about = {"spec": found.settings, "bundle": query.bundle, "spaces": dict(found.spaces)}
        return self._create(draft_id, ask, project, files, **about)

    def _project_for(self, name: str, given: str | None) -> str:
        if project := given or self._caller.project:
            self._caller.require_project(project)
            return project
        with self._store.database.read() as connection:
            if not projects_with(connection, self._caller, name):
                return "default"
            return str(find_name(connection, self._caller, name, None).project)

    def _hold_bundle(self, bundle_id: str) -> None:
        self._caller.require(Scope.CODE, because="the version names a bundle")
        try:
            hold_bundle(self._store, self._caller, bundle_id)
        except SpecError as error:
            raise invalid_request(*error.errors) from None

    def _create(
        self, draft_id: str, ask: _Ask, project: str, files: dict[str, StoredFile], **about: Any
    ) -> str:
        is_exported = files.keys() >= set(ONNX_FILES.values())
        about |= {"id": draft_id, "project": project, "files": checkpoints.pack_files(files)}
        try:
            with self._store.database.write() as connection:
                versions.create_draft(connection, is_exported=is_exported, **ask._asdict(), **about)
        except sa.exc.IntegrityError:
            delete_files(self._store, draft_id)
            if earlier := self._replay(ask, project):  # It came twice at once.
                return earlier
            detail = f"This idempotency key made a version of {ask.name} from something else."
            code = RefusalCode.IDEMPOTENCY_KEY_REUSED
            raise RefusalError(code, f"{detail} Use a new key.") from None
        self._store.broker.wake()
        return draft_id

    def _replay(self, ask: _Ask, project: str | None) -> str | None:
        if not ask.idempotency_key:
            return None
        with self._store.database.read() as connection:
            earlier = versions.requested_with(connection, ask.name, ask.idempotency_key)
        ours = (e for e in earlier if self._caller.sees(e.project) and project in (None, e.project))
        return next((each.id for each in ours if each.request == ask.request), None)


def delete_files(store: Store, version_id: str) -> None:
    with suppress(StorageError):  # The sweeper will find them.
        store.objects.delete_all(versions.prefix(version_id))


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with needing_temporary_space(), tempfile.TemporaryDirectory(prefix="rlyard-upload-") as folder:
        yield Path(folder, POLICY_FILE)
