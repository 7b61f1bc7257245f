"""Delivering whatever is due. Each webhook has a thread, so a slow one holds up only itself."""

import logging
import random
import threading
import time
from http import HTTPStatus

from rlyard_api.background.webhooks import sender
from rlyard_api.service.webhooks.targets import Targets
from rlyard_schemas.records.webhooks import DeliveryAttempt
from rlyard_store.database import DatabaseUnavailableError, Row
from rlyard_store.integrations import deliveries
from rlyard_store.store import Store

log = logging.getLogger(__name__)

PERIOD_SECONDS = 1.0
HISTORY_SECONDS = 30 * 24 * 3600.0

_HOLD_SECONDS = 2 * sender.TIMEOUT_SECONDS
_LAST_ROUND_SECONDS = 2.0


class Courier:
    def __init__(self, store: Store) -> None:
        self._database, self._pauses = store.database, store.settings.webhook_retry_seconds
        self._targets = Targets(store.settings.webhook_allow)
        self._threads: dict[str, threading.Thread] = {}
        self._stopped = False

    def dispatch(self) -> None:
        self._threads = {key: each for key, each in self._threads.items() if each.is_alive()}
        with self._database.read() as connection:
            waiting = deliveries.webhooks_with_any_due(connection)
        for webhook in waiting:
            if webhook.id not in self._threads:
                thread = threading.Thread(target=self._drain, args=(webhook,), daemon=True)
                thread.start()
                self._threads[webhook.id] = thread

    def forget_old_history(self) -> None:
        with self._database.write() as connection:
            deliveries.forget_older_than(connection, HISTORY_SECONDS)

    def finish(self) -> None:
        """Give the last events a moment to get out. What is left waits for the next start."""
        deadline = time.monotonic() + _LAST_ROUND_SECONDS
        self.dispatch()
        for thread in list(self._threads.values()):
            thread.join(max(deadline - time.monotonic(), 0))
        self._stopped = True

    def _drain(self, webhook: Row) -> None:
        try:
            while not self._stopped and self._deliver_next(webhook):
                pass
        except DatabaseUnavailableError as error:
            log.warning("Could not deliver to %s, and will try again: %s", webhook.id, error)

    def _deliver_next(self, webhook: Row) -> bool:
        with self._database.write() as connection:
            if (delivery := deliveries.take(connection, webhook, _HOLD_SECONDS)) is None:
                return False
        attempt = sender.send(webhook, delivery, self._targets)
        retry_in = self._pause_after(attempt, delivery.tries)
        with self._database.write() as connection:
            deliveries.record(connection, delivery, attempt, retry_in)
        if attempt.error and retry_in is None:
            log.warning("Gave up on %s to %s: %s", delivery.id, webhook.id, attempt.error)
        return True

    def _pause_after(self, attempt: DeliveryAttempt, earlier_tries: int) -> float | None:
        if attempt.status == HTTPStatus.GONE or earlier_tries >= len(self._pauses):
            return None
        return self._pauses[earlier_tries] * random.uniform(1, 1.2)
