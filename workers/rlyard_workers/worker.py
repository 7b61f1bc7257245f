"""A Celery worker whose one task tells its supervisor to look for work."""

import os
import threading
from typing import Self

from rlyard_store.store import Store
from rlyard_workers.supervisor import Supervisor


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Worker:
    """Runs in threads of the calling process, inside a `with` block.

    Jobs do not run inside Celery tasks. A long task is either lost with its worker or delivered
    twice, and a task in the prefork pool cannot start the processes that A3C needs.
    """

    def __init__(self, store: Store, slots: int | None = None, only_job: str | None = None) -> None:
        self.slots = slots or usable_cpus()
        self._supervisor = Supervisor(store, self.slots, only_job)
        store.broker.on_wake_up(self._supervisor.fill_slots)
        self._celery = store.broker.app.WorkController(
            hostname=f"rlyard@{self._supervisor.name}",
            pool="solo",
            concurrency=1,
            use_eventloop=False,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )

    def __enter__(self) -> Self:
        self._supervisor.start()
        # A daemon, because it holds nothing that needs saving: wake-ups may be lost.
        threading.Thread(target=self._consume, name="celery", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.stop()

    def _consume(self) -> None:
        self._celery.app.set_current()  # Celery looks tasks up in this thread's current app.
        self._celery.start()
