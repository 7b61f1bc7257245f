"""Deleting stored files that no row names, such as the upload of a worker that was killed."""

import logging
import time
from collections import defaultdict

from rlyard_store import checkpoints
from rlyard_store.store import Store

log = logging.getLogger(__name__)

FIRST_SECONDS = 60.0
PERIOD_SECONDS = 3600.0

# A file is uploaded before its row is committed, so a young one may be about to get its row.
_GRACE_SECONDS = 24 * 3600.0


def sweep(store: Store, grace_seconds: float = _GRACE_SECONDS) -> None:
    cutoff = time.time() - grace_seconds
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
