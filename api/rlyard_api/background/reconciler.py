"""Making the world agree with the database again after something has died."""

import logging
import threading

from rlyard_store import jobs, leases
from rlyard_store.store import Store

log = logging.getLogger(__name__)

_LONGEST_PERIOD_SECONDS = 2.0


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reconciler", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def reconcile(self) -> None:
        """Take back the jobs of silent workers, and replace wake-ups that were lost."""
        with self._store.database.write() as connection:
            expired = leases.expire(connection)
            has_work = jobs.any_queued(connection)
        for job in expired:
            log.warning("The lease on %s expired; the job is now %s.", job.id, job.state)
        if has_work:
            self._store.broker.wake_unless_pending()
        self._store.broker.prune()

    def _run(self) -> None:
        period = min(self._store.settings.lease_seconds / 4, _LONGEST_PERIOD_SECONDS)
        while not self._stopping.wait(period):
            try:
                self.reconcile()
            except Exception as error:
                log.warning("Could not reconcile, and will try again: %s", error)
