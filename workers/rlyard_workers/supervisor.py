"""Keeping a worker's slots filled and its leases alive."""

import logging
import os
import socket
import threading
import time

from rlyard_schemas.jobs import JobState
from rlyard_store import leases
from rlyard_store.store import Store
from rlyard_workers.attempt import Attempt

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.25


class Supervisor:
    def __init__(self, store: Store, slots: int, only_job: str | None = None) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._store, self._slots, self._only_job = store, slots, only_job
        self._attempts: dict[Attempt, threading.Thread] = {}
        self._lock = threading.Lock()
        self._draining = False
        self._stopped = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="leases", daemon=True)

    def start(self) -> None:
        self._watcher.start()
        self.fill_slots()

    def fill_slots(self) -> None:
        """Claim queued jobs while a slot is free. Any thread may call this, at any time."""
        seconds = self._store.settings.lease_seconds
        with self._lock:
            while not self._draining and len(self._attempts) < self._slots:
                with self._store.database.write() as connection:
                    job = leases.claim(connection, self.name, seconds, self._only_job)
                if job is None:
                    return
                log.info("%s started, attempt %d.", job.id, job.attempt)
                attempt = Attempt(self._store, job)
                thread = threading.Thread(
                    target=self._run, args=(attempt,), name=job.id, daemon=True
                )
                self._attempts = {**self._attempts, attempt: thread}  # Readers take no lock.
                thread.start()

    def stop(self) -> None:
        """Have every job save a checkpoint, and hand it back."""
        with self._lock:
            self._draining = True
            running = self._attempts
        for attempt in running:
            attempt.ask_to_stop()
        for thread in running.values():
            thread.join()
        self._stopped.set()
        self._watcher.join()

    def _run(self, attempt: Attempt) -> None:
        job_id = attempt.lease.job_id
        try:
            try:
                job = attempt.run()
            finally:
                with self._lock:
                    self._attempts = {a: t for a, t in self._attempts.items() if a is not attempt}
            log.info("%s is %s.", job_id, job.state if job else "cancelled, or no longer ours")
            if job and job.state == JobState.QUEUED:
                self._store.broker.wake()
            self.fill_slots()
        except Exception as error:
            log.warning("Could not record the end of %s; its lease will expire: %s", job_id, error)

    def _watch(self) -> None:
        """Notice cancels and pauses, and renew leases. No upload can hold this thread up."""
        database, seconds = self._store.database, self._store.settings.lease_seconds
        renewed_at = 0.0
        while not self._stopped.wait(_WATCH_SECONDS):
            if not (running := {attempt.lease: attempt for attempt in self._attempts}):
                continue
            try:
                # The wall clock, since it runs on while a laptop sleeps, as a lease does.
                if abs(time.time() - renewed_at) >= seconds / 4:
                    with database.write() as connection:
                        leases.renew(connection, running, seconds)
                    renewed_at = time.time()
                with database.read() as connection:
                    pauses = leases.pause_requests(connection, running)
            except Exception as error:
                log.warning("Could not renew leases, and will try again: %s", error)
                continue
            for lease, attempt in running.items():
                if lease not in pauses:
                    attempt.abandon()
                elif pauses[lease]:
                    attempt.ask_to_stop()
