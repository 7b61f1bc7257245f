"""Deleting unused bundles, and files that no row names, such as a killed worker's upload."""

import logging
import time
from collections import defaultdict

from rlyard_store import bundles
from rlyard_store.registry import versions
from rlyard_store.results import checkpoints
from rlyard_store.store import Store

log = logging.getLogger(__name__)

FIRST_SECONDS = 60.0
PERIOD_SECONDS = 3600.0

_DAY_SECONDS = 24 * 3600.0
# A file is uploaded before its row is committed, so a young one may be about to get its row.
_GRACE_SECONDS = _DAY_SECONDS


def sweep(store: Store, grace_seconds: float = _GRACE_SECONDS) -> None:
    cutoff = time.time() - grace_seconds
    _sweep_jobs(store, cutoff)
    _sweep_versions(store, cutoff, grace_seconds)
    _sweep_bundles(store, cutoff)


def _sweep_versions(store: Store, cutoff: float, grace_seconds: float) -> None:
    old = {key for key, modified in store.objects.ages(versions.ALL_VERSIONS) if modified < cutoff}
    with store.database.write() as connection:
        versions.discard_old_drafts(connection, grace_seconds)
    with store.database.read() as connection:
        orphans = old - versions.keys_in_use(connection)
    if orphans:
        log.info("Deleting %d orphaned files of policies.", len(orphans))
        store.objects.delete(orphans)


def _sweep_bundles(store: Store, cutoff: float) -> None:
    old = {key for key, modified in store.objects.ages(bundles.ALL_BUNDLES) if modified < cutoff}
    with store.database.read() as connection:
        named = bundles.named_by_work(connection)
    with store.database.write() as connection:
        seconds = store.settings.max_unused_bundle_days * _DAY_SECONDS
        unused = bundles.forget_unused(connection, named, seconds)
        orphans = old - bundles.keys_in_use(connection)
    if doomed := unused | orphans:
        log.info("Deleting %d unused bundles.", len(doomed))
        store.objects.delete(doomed)


def _sweep_jobs(store: Store, cutoff: float) -> None:
    by_job = defaultdict(set)
    for key, modified in store.objects.ages(checkpoints.ALL_JOBS):
        if modified < cutoff:
            by_job[checkpoints.job_of(key)].add(key)
    for job_id, keys in by_job.items():
        with store.database.read() as connection:
            orphans = keys - checkpoints.keys_in_use(connection, job_id)
        if orphans:
            log.info("Deleting %d orphaned files of %s.", len(orphans), job_id)
            store.objects.delete(orphans)
