"""Waking workers through Celery.

A message names no job and carries no duty: it tells a worker to look in the database. So one
that is lost, repeated or late does no harm, and none of Celery's redelivery is needed.
"""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from celery import Celery
from kombu.entity import Queue
from kombu.transport import sqlalchemy as sqlite_transport

from rlyard_store.settings import SetupError

log = logging.getLogger(__name__)

QUEUE = "rlyard.cpu"
_TASK = "rlyard.wake"
_SQLITE = "sqla+sqlite:///"


class Broker:
    def __init__(self, url: str) -> None:
        if not url.startswith(_SQLITE):
            raise SetupError(f"RLYARD_BROKER_URL must name an SQLite file: {_SQLITE}PATH.")
        self._file = Path(url.removeprefix(_SQLITE))
        self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # As a transport option, this would be passed on to create_engine, which refuses it.
        sqlite_transport.Transport.polling_interval = 0.2

        self.app = Celery("rlyard", set_as_current=False)
        self.app.conf.update(
            broker_read_url=url,  # Unlike broker_url, these yield to no CELERY_BROKER_URL.
            broker_write_url=url,
            task_queues=[Queue(QUEUE)],
            task_default_queue=QUEUE,
            task_ignore_result=True,
            accept_content=["json"],
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
        )

    def declare(self) -> None:
        """Make the broker's tables and queue. Two processes must not do this at once."""
        self._waiting()

    def on_wake_up(self, callback: Callable[[], None]) -> None:
        @self.app.task(name=_TASK, shared=False, lazy=False)  # type: ignore[untyped-decorator]
        def wake() -> None:
            callback()

    def wake(self) -> None:
        """Call this after the commit. If it fails, the reconciler makes up for it."""
        try:
            self.app.send_task(_TASK, queue=QUEUE, retry=False)
        except Exception as error:
            log.warning("Could not wake a worker: %s", error)

    def wake_unless_pending(self) -> None:
        if not self._waiting():
            self.wake()

    def prune(self) -> None:
        """The SQLite transport hides a delivered message, but never deletes it."""
        with closing(sqlite3.connect(self._file)) as connection, connection:
            connection.execute("DELETE FROM kombu_message WHERE visible = 0")

    def close(self) -> None:
        self.app.close()

    def _waiting(self) -> int:
        with self.app.connection_for_write() as connection:
            return int(connection.default_channel.queue_declare(QUEUE).message_count)
