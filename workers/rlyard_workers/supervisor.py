"""Keeping a worker's slots filled and its leases alive."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import DatabaseFullError, DatabaseUnavailableError, Row
from rlyard_store.kinds import Kind
from rlyard_store.scheduling import leases, queue, roster, shares
from rlyard_store.scheduling.roster import Profile
from rlyard_store.store import Store
from rlyard_workers.attempts.evaluation import EvaluationAttempt
from rlyard_workers.attempts.training import TrainingAttempt
from rlyard_workers.capacity import Capacity, Reservation
from rlyard_workers.errand import StoppedError
from rlyard_workers.exporter import Exporter
from rlyard_workers.gpu_trial import unusable_gpus
from rlyard_workers.processes.launcher import Launcher

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_GPU_TRIAL_PERIOD_SECONDS = 60.0
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 15.0, 600.0

Attempt = TrainingAttempt | EvaluationAttempt


class Supervisor:
    def __init__(self, store: Store, profile: Profile, gpus: Sequence[str]) -> None:
        self._store, self._declared = store, profile
        self._is_only_worker = bool(profile.only_job or profile.only_study)
        self._lease_seconds = store.settings.lease_seconds
        self._gpus = gpus
        self._capacity = Capacity(profile.slots, profile.cpus, gpus, profile.memory_gb)
        self._gpu_faults: dict[str, str] = {}
        self._launcher = Launcher(withheld=profile.secrets)
        self._exporter = Exporter(store, profile, self._launcher)
        self._attempts: dict[Attempt, threading.Thread] = {}  # Replaced, so readers take no lock.
        self._lock = threading.Lock()
        self._draining = False
        self._claim_in_doubt = False
        self._rest_seconds = self._resting_until = 0.0
        self._announced = (profile, False)  # What the last heartbeat said.
        self._stopped = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="leases", daemon=True)
        self._gpu_watcher = threading.Thread(target=self._watch_gpus, name="gpus", daemon=True)

    def start(self) -> None:
        if self._declared.slots:  # With none it only exports, which it may never be asked to.
            self._launcher.start()
            # No other worker will come for such a worker's jobs, so they fail with torch's reason.
            if not self._is_only_worker:
                self._capacity.withdrawn = frozenset(self._gpus)
                self._try_withdrawn_gpus()
        self._heartbeat()
        self._watcher.start()
        self._gpu_watcher.start()
        self.look_for_work()

    def look_for_work(self) -> None:
        self.fill_slots()
        self._exporter.take_requests()

    def fill_slots(self) -> None:
        """Claim queued jobs while there is room. Any thread may call this, at any time."""
        with self._lock:
            while not self._is_resting and (room := self._capacity.room()):
                try:
                    with self._store.database.write() as connection:
                        if self._claim_in_doubt:
                            held = [attempt.lease for attempt in self._attempts]
                            leases.disown(connection, self._profile, held)
                        job = leases.claim(connection, self._profile, room, self._lease_seconds)
                    is_early = job and self._went_out_of_turn(job)
                except DatabaseFullError:  # Nothing was written, and the API's log says so.
                    return
                except DatabaseUnavailableError as error:
                    log.warning("Could not look for work: %s", error)
                    self._claim_in_doubt = True  # It may have been committed all the same.
                    return
                self._claim_in_doubt = False
                if job is None:
                    return
                self._launch(job, offer_gpu=not is_early)

    def stop(self) -> None:
        """Have every job save a checkpoint, and hand it back."""
        with self._lock:
            self._draining = True
            running = self._attempts
        for attempt in running:
            attempt.ask_to_stop(hurry=True)
        self._exporter.stop()
        for thread in running.values():
            thread.join()
        self._stopped.set()
        self._gpu_watcher.join()
        self._watcher.join()
        self._launcher.stop()
        try:
            with self._store.database.write(urgent=True) as connection:
                roster.check_out(connection, self._profile)
        except DatabaseUnavailableError as error:
            log.warning("Could not sign off: %s", error)

    @property
    def _profile(self) -> Profile:
        return replace(self._declared, gpus=len(self._capacity.gpus))

    @property
    def _is_resting(self) -> bool:
        return self._draining or time.monotonic() < self._resting_until

    def _went_out_of_turn(self, job: Row) -> bool:
        """Asked apart from the claim, since other workers wait while that lasts."""
        if not self._profile.gpus:
            return False
        with self._store.database.read() as connection:
            return leases.went_out_of_turn(connection, self._profile, job)

    def _launch(self, job: Row, offer_gpu: bool) -> None:
        log.info("%s started, attempt %d.", job.id, job.attempt)
        kind = EvaluationAttempt if job.kind == Kind.EVALUATION else TrainingAttempt
        reservation = self._capacity.reserve(kind.spec_of(job), offer_gpu, job.memory_gb)
        attempt = kind(
            self._store,
            self._launcher,
            job,
            reservation.gpus,
            partial(self._revise, reservation),
            is_only_worker=self._is_only_worker,
            offered=self._declared.secrets,
        )
        thread = threading.Thread(target=self._run, args=(attempt, reservation), daemon=True)
        self._attempts = {**self._attempts, attempt: thread}
        thread.start()

    def _revise(self, reservation: Reservation, uses_gpus: bool, memory_gb: float) -> bool:
        with self._lock:
            fits = self._capacity.resize(reservation, memory_gb)
            if frees_gpus := bool(reservation.gpus and not uses_gpus):
                reservation.gpus = []
        if fits and frees_gpus:
            self.fill_slots()
        return fits

    def _run(self, attempt: Attempt, reservation: Reservation) -> None:
        job_id = attempt.lease.job_id
        try:
            job = attempt.run()
            log.info("%s is %s.", job_id, job.state if job else "cancelled, or no longer ours")
            if job and job.state == JobState.QUEUED:
                self._store.broker.wake(job.needs_gpu)
        except Exception as error:
            log.warning("Could not record the end of %s; its lease will expire: %s", job_id, error)
        with self._lock:
            self._rest_if(attempt.blames_worker)
            if attempt.blames_gpus:
                log.warning("%s could not use GPU %s.", job_id, ", ".join(reservation.gpus))
                self._capacity.withdrawn |= set(reservation.gpus)
            self._capacity.release(reservation)
            self._attempts = {a: t for a, t in self._attempts.items() if a is not attempt}
        self.fill_slots()
        self._wake_if_limited(attempt.project)

    def _wake_if_limited(self, project: str) -> None:
        """The job that its limit was holding may be one for another worker."""
        with suppress(DatabaseUnavailableError), self._store.database.read() as connection:
            if shares.is_limited(connection, project):
                for needs_gpu in queue.kinds(connection):
                    self._store.broker.wake(needs_gpu)

    def _rest_if(self, at_fault: bool) -> None:
        """A broken worker fails jobs faster than sound ones take them, so it must hold back."""
        longer = min(max(2 * self._rest_seconds, _FIRST_REST_SECONDS), _LONGEST_REST_SECONDS)
        self._rest_seconds = longer if at_fault else 0.0
        self._resting_until = time.monotonic() + self._rest_seconds
        if at_fault:
            log.warning("This worker is at fault, and takes no job for %d s.", self._rest_seconds)

    def _watch_gpus(self) -> None:
        with suppress(StoppedError):
            while not self._stopped.wait(_GPU_TRIAL_PERIOD_SECONDS):
                self._try_withdrawn_gpus()

    def _try_withdrawn_gpus(self) -> None:
        tried = self._capacity.withdrawn
        faults = unusable_gpus(self._launcher, tried, self._stopped)
        for gpu in sorted(faults.keys() - self._gpu_faults.keys()):
            log.warning("GPU %s is offered to no job until it works: %s", gpu, faults[gpu])
        for gpu in sorted(self._gpu_faults.keys() - faults.keys()):
            log.info("GPU %s works again.", gpu)
        self._gpu_faults = faults
        with self._lock:
            self._capacity.withdrawn -= tried - faults.keys()

    def _watch(self) -> None:
        """Renew leases, and notice cancels and pauses. No upload can hold this thread up."""
        beat_at, was_working = time.time(), True
        while not self._stopped.wait(min(_WATCH_SECONDS, self._lease_seconds / 4)):
            try:
                # The wall clock, since it runs on while a laptop sleeps, as a lease does.
                is_due = abs(time.time() - beat_at) >= self._lease_seconds / 4
                if is_due or self._announced != (self._profile, self._is_resting):
                    self._heartbeat()
                    beat_at = time.time()
                    self.look_for_work()  # The broker may be down, or have woken a busier worker.
                self._pass_on_requests()
                was_working = True
            except Exception as error:
                if was_working:
                    log.warning("Could not renew leases, and will keep trying: %s", error)
                was_working = False

    def _heartbeat(self) -> None:
        held = [attempt.lease for attempt in self._attempts]
        profile, resting = self._profile, self._is_resting
        with self._store.database.write(urgent=True) as connection:
            roster.check_in(connection, profile, self._lease_seconds, resting=resting)
            leases.renew(connection, held, self._lease_seconds)
        self._announced = (profile, resting)

    def _pass_on_requests(self) -> None:
        if not (running := {attempt.lease: attempt for attempt in self._attempts}):
            return
        with self._store.database.read() as connection:
            pauses = leases.pause_requests(connection, running)
        for lease, attempt in running.items():
            if lease not in pauses:
                attempt.abandon()
            elif pauses[lease]:
                attempt.ask_to_stop()
