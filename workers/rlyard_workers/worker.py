"""A Celery worker whose one task tells its supervisor to look for work."""

import os
import socket
import threading
from collections.abc import Sequence
from importlib.metadata import version
from typing import Self

from rlyard_schemas.cpus import usable_cpus
from rlyard_schemas.memory import GB, memory_bytes
from rlyard_store.broker import CPU_QUEUE, GPU_QUEUE
from rlyard_store.ids import new_id
from rlyard_store.scheduling.roster import Profile
from rlyard_store.settings import SetupError
from rlyard_store.store import Store
from rlyard_workers import hardware
from rlyard_workers.secrets import why_unusable
from rlyard_workers.supervisor import Supervisor


class Worker:
    """Runs in threads of the calling process, inside a `with` block.

    Jobs do not run inside Celery tasks. A long task is either lost with its worker or delivered
    twice, and a task in the prefork pool cannot start the processes that A3C needs.
    """

    def __init__(
        self,
        store: Store,
        slots: int | None = None,
        cpus: int | None = None,
        only_job: str | None = None,
        only_study: str | None = None,
        *,
        tags: Sequence[str] = (),
        secrets: Sequence[str] = (),
        memory_gb: float | None = None,
    ) -> None:
        """`secrets` names the variables of this process that jobs may ask for."""
        if lacks := why_unusable(secrets):
            raise SetupError(
                f"Each --secret is taken from the worker's environment, where {lacks}."
            )
        store.check_storage()
        gpus = hardware.visible_gpus()
        cpus = cpus or max(usable_cpus(), slots or 1)
        self.profile = Profile(
            id=new_id("worker"),
            name=f"{socket.gethostname()}:{os.getpid()}",
            version=version("rlyard"),
            slots=cpus if slots is None else slots,
            cpus=cpus,
            gpus=len(gpus),
            extras=hardware.installed_extras(),
            only_job=only_job,
            only_study=only_study,
            tags=sorted(set(tags)),
            secrets=sorted(set(secrets)),
            memory_gb=memory_gb or round(memory_bytes() / GB, 2),
        )
        self._supervisor = Supervisor(store, self.profile, gpus)
        store.broker.on_wake_up(self._supervisor.look_for_work)
        self._celery = store.broker.app.WorkController(
            hostname=f"rlyard@{self.profile.name}",
            queues=[CPU_QUEUE, GPU_QUEUE] if gpus else [CPU_QUEUE],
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
