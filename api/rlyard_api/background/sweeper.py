"""Deleting unused bundles, and files that no row names, such as a killed worker's upload."""

import logging
import time
from contextlib import suppress

from rlyard_store import bundles, keeping
from rlyard_store.database import DAY_SECONDS, DatabaseFullError
from rlyard_store.named_files import named_files
from rlyard_store.registry import versions
from rlyard_store.results import checkpoints
from rlyard_store.store import Store

log = logging.getLogger(__name__)

FIRST_SECONDS = 60.0
PERIOD_SECONDS = 3600.0

# A file is uploaded before its row is committed, so a young one may be about to get its row.
_GRACE_SECONDS = DAY_SECONDS
_FOLDERS = (checkpoints.ALL_JOBS, versions.ALL_VERSIONS, bundles.ALL_BUNDLES)


def sweep(store: Store, grace_seconds: float = _GRACE_SECONDS) -> None:
    cutoff = time.time() - grace_seconds
    listed = (each for folder in _FOLDERS for each in store.objects.ages(folder))
    old = {key for key, modified in listed if modified < cutoff}
    with suppress(DatabaseFullError):  # Deleting files may be what makes room.
        old |= _forget_unused(store, grace_seconds)
    _delete_orphans(store, old)


def _forget_unused(store: Store, grace_seconds: float) -> set[str]:
    """Delete the rows of abandoned drafts and unused bundles. Returns the bundles' keys."""
    with store.database.read() as connection:
        named = bundles.named_by_work(connection)
    with store.database.write() as connection:
        versions.discard_old_drafts(connection, grace_seconds)
    with store.database.write() as connection:
        seconds = store.settings.max_unused_bundle_days * DAY_SECONDS
        return bundles.forget_unused(connection, named, seconds)


def _delete_orphans(store: Store, keys: set[str]) -> None:
    """The days that a file is kept count from the first sweep that finds it an orphan.

    So they start afresh for the files that a restored database does not know.
    """
    with store.database.read() as connection:
        if keeping.is_held(connection):
            return
        keys.difference_update(each.file.key for each in named_files(connection))
        days = keeping.days_kept(connection, store.settings)
        waited = keeping.days_since_found(connection)
    kept = {key for key in keys if waited.get(key, 0) < days} if days else set()
    if due := keys - kept:
        log.info("Deleting %d files that nothing uses.", len(due))
        store.objects.erase(due)
    keeping.forget_deleted(store.database, waited.keys() - kept)
    keeping.note_deleted(store.database, kept - waited.keys())
