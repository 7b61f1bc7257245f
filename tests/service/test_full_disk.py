"""Disks that are really full."""

import io
import os
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager

import httpx
import psycopg
import pytest

import processes
import rlyard
from processes import endless_job, environment, serve, toy_job, wait_for, wait_until_training
from rlyard_api.server import ApiServer
from rlyard_migrations import upgrade
from rlyard_schemas.records.jobs import JobState
from rlyard_store.database import Database, DatabaseFullError
from rlyard_store.results import logs
from rlyard_store.scheduling.transitions import change_state
from rlyard_store.settings import Settings
from rlyard_store.store import Store
from rows import submit, transact
from servers import Postgres
from small_disk import SmallDisk

FULL = "The disk that holds the database is full"

# Makes a paused job with a log of 24 MB, which is more than the reserve.
ADD_A_LARGE_JOB = """
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs
from rlyard_store.results import logs
from rlyard_store.scheduling.transitions import change_state
from rlyard_store.settings import Settings
from rlyard_store.database import Database

database = Database(Settings().database_url)
with database.write() as connection:
    job = jobs.create(connection, check_spec({"algorithm": "a2c", "env": "x"}), "job_large")
    change_state(connection, job, JobState.PAUSED, "Paused.")
for _ in range(30):
    with database.write() as connection:
        logs.append(connection, job, [logs.Line(0, "x" * 4000)] * 200)
"""


def readiness(url):
    answer = httpx.get(f"{url}/readyz", trust_env=False, verify=False)
    return answer.status_code, answer.json().get("code")


def assert_refused(action, message=FULL):
    with pytest.raises(rlyard.UnavailableError, match=message) as raised:
        action()
    assert raised.value.code == "disk_full"


def upload(url):
    with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
        archive.writestr("data", bytes(2_000_000))
    return httpx.post(f"{url}/v1/bundles", content=body.getvalue(), trust_env=False, verify=False)


def test_a_full_home_is_named_survives_a_restart_and_is_cleared_by_deleting_a_job(
    tmp_path, monkeypatch
):
    with SmallDisk(tmp_path / "disk", 64) as disk:
        monkeypatch.setattr(processes, "RLYARD", [*disk.prefix, *processes.RLYARD])
        variables = {"RLYARD_HOME": str(disk.folder / "home"), "TMPDIR": str(disk.folder)}
        with serve(tmp_path / "unused", **variables) as first, first.client() as client:
            script = [*disk.prefix, sys.executable, "-c", ADD_A_LARGE_JOB]
            subprocess.run(script, env=environment(disk.folder / "home"), check=True)
            spec = endless_job(checkpoints={"every_steps": 40}, max_retries=0)
            job, doomed = client.submit(spec), client.submit(spec)
            wait_for(job.checkpoints)
            wait_until_training(doomed)
            assert readiness(first.url) == (200, None)

            disk.fill()
            wait_for(lambda: readiness(first.url) == (503, "disk_full"))
            assert_refused(lambda: client.submit(toy_job()))
            assert_refused(job.pause)
            refused = upload(first.url).json()
            assert (refused["code"], "TMPDIR" in refused["detail"]) == ("disk_full", True)
            assert doomed.cancel().state == "cancelled"
            saved = job.checkpoints()[0].step
            first.press_ctrl_c()
            assert first.process.wait() == 0

        disk.fill()
        with serve(tmp_path / "unused", **variables) as second, second.client() as client:
            assert readiness(second.url) == (503, "disk_full")
            job = client.job(job.id)
            disk.fill()
            client.job("job_large").delete()
            latest = [entry.action for entry in client.audit.list()][:3]
            assert latest == ["job.delete", "job.cancel", "job.submit"]
            assert readiness(second.url) == (200, None)
            assert upload(second.url).status_code == 201
            wait_until_training(job, past=saved + 80)
            assert job.retries == 0
            assert job.metrics().resumed_from_step >= saved
            assert {each.id for each in client.jobs()} == {job.id, doomed.id}
        assert "Traceback" not in first.output + second.output


class PostgresWithSmallDisk(Postgres):
    def __enter__(self):
        self.disk = SmallDisk(self.folder / "disk", 24)
        self.owner, self.user = self.user, None  # Only root may enter the namespace.
        (self.disk.from_outside / "space").mkdir()
        os.chown(self.disk.from_outside / "space", self.owner or -1, -1)
        return super().__enter__()

    def command(self):
        as_owner = [f"--setuid={self.owner}"] if self.owner else []
        return [*self.disk.prefix, *as_owner, *super().command()]

    def new_database(self):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE TABLESPACE small LOCATION '{self.disk.folder}/space'")
            connection.execute("CREATE DATABASE small TABLESPACE small")
        return self.url("small")


@contextmanager
def on_small_postgresql(home):
    with PostgresWithSmallDisk() as server, server.disk as disk:
        settings = Settings(home=home, database_url=server.new_database())
        with closing(Database(settings.database_url)) as database:
            upgrade(database)
        with closing(Store.open(settings)) as store, ApiServer(store, "127.0.0.1", 0) as api:
            yield disk, store, api


def test_postgresqls_full_disk_is_named_and_cleared_by_deleting_a_job(home):
    with (
        on_small_postgresql(home) as (disk, store, api),
        rlyard.Client(api.url, retries=0) as client,
    ):
        kept, large = submit(store), submit(store)
        lines = [logs.Line(0, os.urandom(4000).hex()) for _ in range(300)]
        transact(store, logs.append, kept, lines[:1])
        transact(store, logs.append, large, lines)
        store.database.run_outside_transaction("VACUUM log_lines")  # As autovacuum would have.
        assert readiness(api.url) == (200, None)

        disk.fill()
        with pytest.raises(DatabaseFullError):
            transact(store, logs.append, large, lines)
        assert readiness(api.url) == (503, "disk_full")
        kwargs = {"text": os.urandom(10_000).hex()}
        assert_refused(lambda: client.submit(toy_job(env=kwargs)))

        client.job(large.id).delete()
        assert [(e.action, e.target) for e in client.audit.list()] == [("job.delete", large.id)]
        assert readiness(api.url) == (200, None)
        client.submit(toy_job(env=kwargs))
        assert [line.text for line in client.job(kept.id).logs()] == [lines[0].text]


def test_postgresqls_full_disk_lets_work_end_when_the_audit_log_cannot_grow(home, caplog):
    with (
        on_small_postgresql(home) as (disk, store, api),
        rlyard.Client(api.url, retries=0) as client,
    ):
        kept, doomed = submit(store), submit(store)
        transact(store, change_state, submit(store), JobState.CANCELLED, "So that pages exist.")
        disk.fill()
        assert_refused(client.job(kept.id).pause)
        assert client.job(kept.id).cancel().state == "cancelled"
        client.job(doomed.id).delete()
        assert doomed.id not in [job.id for job in client.jobs()]
        for action, job in (("job.cancel", kept), ("job.delete", doomed)):
            assert f'"action": "{action}", "target": "{job.id}"' in "".join(caplog.messages)


def test_a_job_waits_for_room_for_its_checkpoint_and_uses_no_retry(tmp_path, monkeypatch):
    """The database has room enough, and so nothing but the job's log can tell."""
    with SmallDisk(tmp_path / "disk", 64) as disk:
        monkeypatch.setattr(processes, "RLYARD", [*disk.prefix, *processes.RLYARD])
        variables = {"RLYARD_HOME": str(disk.folder / "home"), "TMPDIR": str(disk.folder)}
        with serve(tmp_path / "unused", **variables) as service, service.client() as client:
            disk.fill(leaving=4_000_000)
            job = client.submit(toy_job(total_steps=5, network={"hidden": [700, 700]}))
            wait_for(lambda: any("too full for a checkpoint" in line.text for line in job.logs()))
            disk.clear()
            assert (job.wait().attempt, len(job.checkpoints())) == (1, 1)
