"""Waking workers through Celery.

A message names no job and carries no duty: it tells a worker to look in the database. So one
that is lost, repeated or late does no harm, and none of Celery's redelivery is needed.
"""

import logging
import queue
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.entity import Queue
from kombu.transport import sqlalchemy as sqlite_transport

from rlyard_store.settings import SetupError

log = logging.getLogger(__name__)

CPU_QUEUE, GPU_QUEUE = "rlyard.cpu", "rlyard.cuda"
_TASK = "rlyard.wake"
_SQLITE = "sqla+sqlite:///"
_REDIS_SECONDS = 3
_MOST_UNSENT = 100
_ANY_PENDING = (
    "SELECT 1 FROM kombu_message JOIN kombu_queue ON kombu_queue.id = queue_id "
    "WHERE name = ? AND visible LIMIT 1"
)


def queue_for(needs_gpu: bool) -> str:
    return GPU_QUEUE if needs_gpu else CPU_QUEUE


class _PeekingChannel(sqlite_transport.Channel):
    """kombu polls through the ORM and under a write lock, which takes 2% of a core when idle."""

    _peeker: sqlite3.Connection | None = None

    def _get(self, name: str) -> Any:  # type: ignore[override]
        if self._peeker is None:
            file = self.session.bind.url.database
            self._peeker = sqlite3.connect(file, check_same_thread=False)
        if not self._peeker.execute(_ANY_PENDING, [name]).fetchall():
            raise queue.Empty
        return super()._get(name)  # type: ignore[no-untyped-call]


class Broker:
    def __init__(self, url: str) -> None:
        self._file = Path(url.removeprefix(_SQLITE)) if url.startswith(_SQLITE) else None
        options: dict[str, Any] = {}
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # As a transport option, this would be passed on to create_engine, which refuses it.
            sqlite_transport.Transport.polling_interval = 0.2
            sqlite_transport.Transport.Channel = _PeekingChannel
        elif url.startswith(("redis://", "rediss://")):
            timeouts = ("socket_timeout", "socket_connect_timeout")
            options = {**dict.fromkeys(timeouts, _REDIS_SECONDS), "socket_keepalive": True}
        else:
            raise SetupError(
                f"RLYARD_BROKER_URL must be {_SQLITE}PATH or redis://HOST:PORT/NUMBER."
            )

        self.app = Celery("rlyard", set_as_current=False)
        self.app.conf.update(
            broker_read_url=url,
            broker_write_url=url,
            broker_transport_options=options,
            task_queues=[Queue(name, routing_key=name) for name in (CPU_QUEUE, GPU_QUEUE)],
            task_default_queue=CPU_QUEUE,
            task_ignore_result=True,
            accept_content=["json"],
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
        )
        self._unsent: queue.Queue[tuple[str, bool] | None] = queue.Queue(_MOST_UNSENT)
        self._sender = threading.Thread(target=self._send_all, name="wake-ups", daemon=True)
        self._sender.start()

    def declare(self) -> None:
        """Make an SQLite broker's tables and queues. Two processes must not do this at once."""
        if self._file:
            with self.app.connection_for_write() as connection:
                for name in (CPU_QUEUE, GPU_QUEUE):
                    connection.default_channel.queue_declare(name)

    def on_wake_up(self, callback: Callable[[], None]) -> None:
        @self.app.task(name=_TASK, shared=False, lazy=False)  # type: ignore[untyped-decorator]
        def wake() -> None:
            callback()

    def wake(self, needs_gpu: bool = False, *, unless_pending: bool = False) -> None:
        """Call this after the commit. It returns at once, whatever state the broker is in."""
        with suppress(queue.Full):
            self._unsent.put_nowait((queue_for(needs_gpu), unless_pending))

    def prune(self) -> None:
        """The SQLite transport hides a delivered message, but never deletes it."""
        if self._file:
            with closing(sqlite3.connect(self._file)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE visible = 0")

    def close(self) -> None:
        with suppress(queue.Full):
            self._unsent.put_nowait(None)
        self._sender.join(1)
        self.app.close()

    def _send_all(self) -> None:
        was_working = True
        while message := self._unsent.get():
            try:
                self._send(*message)
                was_working = True
            except Exception as error:
                if was_working:
                    log.warning("The broker is down, so jobs will start a little late: %s", error)
                was_working = False

    def _send(self, name: str, unless_pending: bool) -> None:
        with self.app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            if not (
                unless_pending and connection.default_channel.queue_declare(name).message_count
            ):
                self.app.send_task(_TASK, queue=name, connection=connection, retry=False)
