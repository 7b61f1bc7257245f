"""Unpacking a bundle into an attempt's scratch folder."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from rlyard_schemas.errors import RefusalError
from rlyard_schemas.limits import LOOSEST_LIMITS
from rlyard_schemas.records.bundles import check_contents
from rlyard_store import bundles
from rlyard_store.objects import DamagedFileError
from rlyard_store.store import Store
from rlyard_workers.code.requirements import has_requirements

INSTALL_SECONDS = 3600.0
_INSTALLER = "rlyard_workers.code.installer"


class BadBundleError(Exception):
    """Another attempt would fare no better."""


@dataclass(frozen=True)
class Workspace:
    folder: Path | None = None
    prelude: tuple[str, ...] = ()  # What must run in the job process before torch is imported.


def prepare(store: Store, bundle_id: str | None, scratch: Path) -> Workspace:
    if bundle_id is None:
        return Workspace()
    archive, folder = scratch / "bundle.zip", scratch / "code"
    with store.database.read() as connection:
        file = bundles.file_of(connection, bundle_id)
    try:
        if file is None:
            raise DamagedFileError("it has been deleted")
        store.objects.download(file, archive)
        _unpack(archive, folder)
    except (DamagedFileError, RefusalError, zipfile.BadZipFile) as error:
        message = f"{bundle_id} cannot be used: {error}. Uploading the same folder again mends it."
        raise BadBundleError(message) from error
    archive.unlink()
    if not has_requirements(folder):
        return Workspace(folder)
    return Workspace(folder, (_INSTALLER, str(folder), str(store.settings.home / "requirements")))


def _unpack(archive: Path, folder: Path) -> None:
    """The API has checked it. Even so, `extract` makes no links and stays inside the folder."""
    with zipfile.ZipFile(archive) as files:
        check_contents({each.filename: each.file_size for each in files.infolist()}, LOOSEST_LIMITS)
        for member in files.infolist():
            Path(files.extract(member, folder)).chmod(member.external_attr >> 16 & 0o755 | 0o600)
