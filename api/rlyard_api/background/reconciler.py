"""Making the world agree with the database again after something has died or finished."""

import logging
import time

from rlyard_api.service.studies import advance
from rlyard_store import studies
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.scheduling import leases, queue, roster
from rlyard_store.store import Store

log = logging.getLogger(__name__)

STUDY_PERIOD_SECONDS = 0.5
_LONGEST_PERIOD_SECONDS = 2.0


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.period = min(store.settings.lease_seconds / 4, _LONGEST_PERIOD_SECONDS)
        self._lenient_until = 0.0
        self._stuck_studies: set[str] = set()
        if not store.database.is_sqlite:  # We may be starting because the server has come back.
            self._be_lenient()

    def reconcile(self) -> None:
        """Take back the jobs of silent workers, and replace wake-ups that were lost."""
        try:
            with self._store.database.write() as connection:
                if time.monotonic() >= self._lenient_until:
                    for job in leases.expire(connection):
                        log.warning("The lease on %s expired; it is now %s.", job.id, job.state)
                    roster.forget_the_dead(connection)
                waiting = queue.kinds(connection)
        except DatabaseUnavailableError:
            self._be_lenient()
            raise
        for needs_gpu in waiting:
            self._store.broker.wake(needs_gpu, unless_pending=True)
        self._store.broker.prune()

    def advance_studies(self) -> None:
        """Call this from a thread of its own: sampling and copying must not hold up `reconcile`."""
        with self._store.database.read() as connection:
            running = studies.running_ids(connection)
        for study_id in running:
            try:
                advance(self._store, study_id)
            except DatabaseUnavailableError:
                raise
            except Exception:  # One study's trouble must not stop the others.
                if study_id not in self._stuck_studies:
                    log.exception("Study %s cannot advance, and will be tried again.", study_id)
                self._stuck_studies.add(study_id)
            else:
                self._stuck_studies.discard(study_id)

    def _be_lenient(self) -> None:
        """No worker can renew while the database is down. Give them a whole lease to come back."""
        self._lenient_until = time.monotonic() + self._store.settings.lease_seconds
