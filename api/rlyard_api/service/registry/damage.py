"""What is done when storage has lost or altered one of a version's files."""

from contextlib import suppress

from rlyard_api.service.registry.finding import reference_of
from rlyard_schemas.checkpoints import ONNX_FILES, POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_store.database import Row
from rlyard_store.objects import DamagedFileError, StorageError, StoredFile
from rlyard_store.registry import versions
from rlyard_store.results import exports
from rlyard_store.store import Store


def report_damage(store: Store, version: Row, name: str, error: DamagedFileError) -> RefusalError:
    """The refusal for a damaged file. The workers are asked to make an ONNX file again.

    Nothing waits for them, so that a controller can fall back on something else at once.
    """
    advice = "Restore the file from a backup, or use another version."
    if name != POLICY_FILE and store.objects.is_intact(StoredFile(**version.files[POLICY_FILE])):
        with store.database.write() as connection:
            exports.request_again(connection, version.id)
        store.broker.wake(unless_pending=True)
        advice = "A worker will make it again from the policy file, if one is running. Ask again."
    detail = f"{reference_of(version)} is damaged: {error}. {advice}"
    return RefusalError(RefusalCode.DAMAGED, detail)


def require_sound(store: Store, version: Row) -> None:
    """Refuse a version whose ONNX file is damaged. An outage of storage refuses nothing."""
    if file := version.files.get(name := ONNX_FILES[True]):
        try:
            with suppress(StorageError):
                store.objects.read(StoredFile(**file))
        except DamagedFileError as error:
            with store.database.read() as connection:
                is_deleted = not versions.get(connection, version.id)
            if not is_deleted:  # Or else the file went with it, just now.
                raise report_damage(store, version, name, error) from error
