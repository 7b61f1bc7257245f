"""A worker's supervisor in the test's own process, with real job processes that start at once."""

import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from processes import wait_for
from rlyard_schemas.records.jobs import JobState
from rlyard_store import jobs
from rlyard_store.ids import new_id
from rlyard_store.results import logs
from rlyard_store.scheduling import transitions
from rlyard_store.tables.jobs import jobs as job_rows
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.supervisor import Supervisor
from rows import WORKER

_FOLDER = tempfile.TemporaryDirectory(prefix="test-brake-")
BRAKE = Path(_FOLDER.name, "brake")  # For `probe_envs:braked`. The template can know of only one.


class _LastingLauncher(Launcher):
    """Its template imports torch once for all tests, and ends with their process."""

    def start(self):
        variables = {"PYTHONPATH": str(Path(__file__).parent), "TEST_BRAKE": str(BRAKE)}
        with patch.dict(os.environ, variables):
            super().start()

    def stop(self):
        pass


_LAUNCHER = _LastingLauncher()


@contextmanager
def supervising(store, gpus=(), **profile):
    """It listens to no broker, so it finds work at its start, at heartbeats and when told to."""
    worker = replace(WORKER, id=new_id("worker"), gpus=len(gpus), **profile)
    with patch("rlyard_workers.supervisor.Launcher", lambda **_: _LAUNCHER):
        supervisor = Supervisor(store, worker, gpus)
    supervisor.start()
    try:
        yield supervisor
    finally:
        supervisor.stop()


def end_leases(store):
    """As if their time had run out. Only the reconciler then takes the jobs back."""
    with store.database.write() as connection:
        running = job_rows.update().where(job_rows.c.state == JobState.RUNNING.value)
        connection.execute(running.values(lease_expires_at=0))


def read(store, function, *arguments):
    with store.database.read() as connection:
        return function(connection, *arguments)


def wait_for_row(store, job, is_wanted=lambda row: JobState(row.state).finished):
    return wait_for(lambda: is_wanted(row := read(store, jobs.get, job.id)) and row)


def log_of(store, job):
    return "\n".join(line.text for line in read(store, logs.read, job, 0, 10**6))


def reasons_of(store, job):
    return [event.reason for event in read(store, transitions.events, job)]
