"""Handing out a version's files, and running it. Neither needs a worker."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from rlyard_api.service.access import Caller
from rlyard_api.service.acting.answering import answer_request
from rlyard_api.service.acting.cache import ModelCache, import_runtime
from rlyard_api.service.acting.messages import ActBody, Answer
from rlyard_api.service.acting.turns import in_turn
from rlyard_api.service.registry import finding
from rlyard_api.service.registry.damage import report_damage
from rlyard_api.service.registry.provenance import stamped
from rlyard_schemas.checkpoints import ONNX_FILES, POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.policies import PolicyFileQuery, ProjectQuery
from rlyard_schemas.spec.references import Reference
from rlyard_store.database import Row
from rlyard_store.objects import DamagedFileError, StorageError, StoredFile
from rlyard_store.registry import aliases, versions
from rlyard_store.store import Store

Result = TypeVar("Result")

_MOST_PRELOADED = 16


class VersionFile(NamedTuple):
    name: str
    version: int
    sha256: str
    content: bytes


class Serving:
    def __init__(self, store: Store, caller: Caller, models: ModelCache) -> None:
        self._store, self._caller, self._models = store, caller, models

    def download(self, reference: str, query: PolicyFileQuery) -> VersionFile:
        self._caller.require(Scope.READ)
        name = ONNX_FILES[True] if query.format == "onnx" else POLICY_FILE
        choice = _Choice(self._store, self._caller, reference, query.project, whole=True)
        version, content = choice.with_file(name, self._store.objects.read)
        if query.format == "onnx":
            content = stamped(content, version.provenance)
        digest = hashlib.sha256(content).hexdigest()
        return VersionFile(version.name, version.version, digest, content)

    async def act(
        self,
        reference: str,
        query: ProjectQuery,
        body: ActBody,
        answer: Answer,
        closing: Callable[[], bool],
    ) -> None:
        """Fill in `answer`, with its `name` and `version`. `body` reads a `NamedActRequest`."""
        self._caller.require(Scope.ACT)
        choice = _Choice(self._store, self._caller, reference, query.project, whole=False)
        name = ONNX_FILES[await in_turn(body, lambda: body.parse().deterministic)]

        def with_onnx(use: Callable[[StoredFile], Result]) -> Result:
            def label_and_use(file: StoredFile) -> Result:
                version = choice.version()
                answer.name, answer.version = version.name, version.version
                answer.checkpoint_id = version.checkpoint_id or ""
                return use(file)

            return choice.with_file(name, label_and_use)[1]

        await answer_request(body, answer, with_onnx, self._models, self._store.objects, closing)


class _Choice:
    """The version that a reference meant when a request first looked, however its alias moves."""

    def __init__(
        self, store: Store, caller: Caller, reference: str, project: str | None, *, whole: bool
    ) -> None:
        self._store, self._caller, self._project = store, caller, project
        self._reference: Reference = finding.parse_reference(reference)
        self._find = finding.whole_version if whole else finding.brief_version
        self._version: Row | None = None

    def version(self) -> Row:
        if self._version is None:
            with self._store.database.read() as connection:
                wanted = self._reference
                policy = finding.find_referenced(connection, self._caller, wanted, self._project)
                self._version = self._find(connection, policy, wanted)
        return self._version

    def with_file(self, name: str, use: Callable[[StoredFile], Result]) -> tuple[Row, Result]:
        while True:
            version = self.version()
            if name not in version.files:
                detail = f"{finding.reference_of(version)} has no ONNX file."
                raise RefusalError(
                    RefusalCode.EXPORT_FAILED, f"{detail} {version.error['message']}"
                )
            try:
                return version, use(StoredFile(**version.files[name]))
            except DamagedFileError as error:
                self._version = None  # Its alias may have moved on, and it been deleted since.
                if self.version().id == version.id:
                    raise report_damage(self._store, version, name, error) from error


class WarmUp:
    """Spares the first request for actions the import of onnxruntime, and the loading."""

    def __init__(self, store: Store, models: ModelCache) -> None:
        self._store, self._models = store, models
        self._last_move = 0

    def import_runtime(self) -> None:
        """Only if there is a version to serve. This reads no file, so storage cannot hold it up."""
        with self._store.database.read() as connection:
            is_needed = versions.any_published(connection)
        if is_needed:
            import_runtime()

    def run(self) -> None:
        """Also load the versions that aliases have moved to, perhaps at another API process."""
        self.import_runtime()
        with self._store.database.read() as connection:
            moved = aliases.last_moved(connection, _MOST_PRELOADED)
        for each in reversed(moved):
            if each.move > self._last_move:
                self._last_move = each.move
                preload(self._store, self._models, each.files)


def preload(store: Store, models: ModelCache, files: dict[str, Any]) -> None:
    """Load a version's policy if that can be done. If not, a request for actions will say why."""
    if file := files.get(ONNX_FILES[True]):
        with suppress(RefusalError, DamagedFileError, StorageError):
            models.load(StoredFile(**file), store.objects.read)
