"""All the work that an API process does unasked."""

import logging
from contextlib import suppress
from functools import partial

from rlyard_api.background import retention, sweeper
from rlyard_api.background.chores import Chores
from rlyard_api.background.mlflow import mirror
from rlyard_api.background.reconciler import STUDY_PERIOD_SECONDS, Reconciler
from rlyard_api.background.webhooks import courier
from rlyard_store.database import DatabaseFullError, DatabaseUnavailableError
from rlyard_store.store import Store

log = logging.getLogger(__name__)


class Background:
    def __init__(self, store: Store) -> None:
        self._store, self._chores = store, Chores()
        self._courier = courier.Courier(store)
        uri = store.settings.mlflow_tracking_uri
        self._mirror = mirror.Mirror(store, uri.get_secret_value().strip()) if uri else None

    def start(self) -> None:
        start, hourly = self._chores.start, (sweeper.FIRST_SECONDS, sweeper.PERIOD_SECONDS)
        reconciler = Reconciler(self._store)
        with suppress(DatabaseFullError):  # The API must start, so that jobs can be deleted.
            reconciler.reconcile()
        start("reconciler", reconciler.reconcile, reconciler.period, reconciler.period)
        start("studies", reconciler.advance_studies, STUDY_PERIOD_SECONDS, STUDY_PERIOD_SECONDS)
        start("sweeper", partial(sweeper.sweep, self._store), *hourly)
        delete_old_work = partial(retention.delete_old_work, self._store)
        start("retention", delete_old_work, retention.FIRST_SECONDS, retention.PERIOD_SECONDS)
        start("webhook courier", self._courier.dispatch, 0, courier.PERIOD_SECONDS)
        start("pruning of deliveries", self._courier.forget_old_history, *hourly)
        if self._mirror:
            start("MLflow mirror", self._mirror.catch_up, 0, mirror.PERIOD_SECONDS)

    def stop(self) -> None:
        self._chores.stop()
        try:
            self._courier.finish()
        except DatabaseUnavailableError as error:
            log.warning("Messages to webhooks wait for the next start: %s", error)
        if self._mirror:
            self._mirror.finish()
