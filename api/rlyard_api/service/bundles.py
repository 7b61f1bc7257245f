"""Taking in users' code."""

import tempfile
from pathlib import Path
from typing import IO

import sqlalchemy as sa

from rlyard_api.service import audit, zips
from rlyard_api.service.access import Caller
from rlyard_api.service.refusals import needing_temporary_space
from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.bundles import Bundle, check_upload_size
from rlyard_schemas.records.keys import Scope
from rlyard_store import bundles
from rlyard_store.ids import new_id
from rlyard_store.objects import StoredFile
from rlyard_store.store import Store


def hold_bundle(store: Store, caller: Caller, bundle_id: str) -> None:
    """Refuse a bundle that the caller cannot see. Touching it keeps the sweeper off for a while."""
    with store.database.write() as connection:
        is_visible = bundles.is_visible(connection, bundle_id, caller.project)
        if is_visible and bundles.touch(connection, bundle_id):
            return
    detail = f"there is no bundle {bundle_id}; upload the folder with --code, or /v1/bundles"
    raise SpecError(FieldProblem.at(["bundle"], detail))


class Bundles:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def admit(self, size: int) -> None:
        """Call this as a zip arrives, to refuse it without waiting for the rest."""
        self._caller.require(Scope.CODE)
        check_upload_size(size, self._store.settings)

    def upload(self, source: IO[bytes]) -> Bundle:
        """The answer is the same whether or not anyone has uploaded these files before."""
        self.admit(source.seek(0, 2))
        with (
            needing_temporary_space(),
            tempfile.TemporaryDirectory(prefix="rlyard-upload-") as folder,
        ):
            path = Path(folder, "bundle.zip")
            bundle = zips.repack(source, path, self._store.settings)
            file = self._intact_file(bundle.id) or self._store.objects.upload(
                path, f"{bundles.ALL_BUNDLES}/{bundle.id}/{new_id('upload')}.zip"
            )
        try:
            self._record(bundle.id, file)
        except sa.exc.IntegrityError:  # It came twice at once.
            self._record(bundle.id, file)
        return bundle

    def _intact_file(self, bundle_id: str) -> StoredFile | None:
        """Uploading a bundle again mends a stored copy that is damaged."""
        with self._store.database.write() as connection:
            bundles.touch(connection, bundle_id)
            file = bundles.file_of(connection, bundle_id)
        return file if file and self._store.objects.is_intact(file) else None

    def _record(self, bundle_id: str, file: StoredFile) -> None:
        project = self._caller.project
        with self._store.database.write() as connection:
            is_repeat = (
                bundles.touch(connection, bundle_id)
                and bundles.file_of(connection, bundle_id) == file
                and bundles.is_visible(connection, bundle_id, project)
            )
            bundles.put(connection, bundle_id, file)
            bundles.show_to(connection, bundle_id, project)
            if not is_repeat:
                audit.record(connection, self._caller, Action.BUNDLE_UPLOAD, bundle_id, project)
