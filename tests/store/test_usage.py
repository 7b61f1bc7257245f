"""The CPU and GPU hours of projects."""

from datetime import date

import pytest

from database_clock import DatabaseClock
from records import finish
from rlyard_migrations.versions import r0009_projects
from rlyard_store import jobs
from rlyard_store.database import Now
from rlyard_store.scheduling import leases, usage
from rlyard_store.tables.jobs import job_events
from rlyard_store.tables.jobs import jobs as job_rows
from rlyard_store.tables.projects import holdings
from rows import claim, submit, transact

HOUR = 3600


def hours(store, *days):
    found = transact(store, usage.hours, *(day and date(2030, 1, day) for day in days))
    return {name: tuple(round(each, 3) for each in used) for name, used in found.items()}


@pytest.mark.parametrize("variables", [{}])
def test_hours_are_counted_while_a_job_runs_split_by_day_and_kept_when_it_is_deleted(store):
    clock = DatabaseClock(store)
    submit(store, project="a", resources={"cpus": 2, "device": "cuda", "gpu_share": 0.5})
    clock.now += 20 * HOUR
    job = claim(store, seconds=100 * HOUR, gpus=1)
    clock.now += 10 * HOUR
    assert hours(store) == {"a": (20, 5)}

    transact(store, jobs.delete, finish(store, job))
    clock.now += 100 * HOUR
    assert hours(store) == hours(store, 1, 2) == {"a": (20, 5)}
    assert (hours(store, None, 1), hours(store, 2)) == ({"a": (8, 2)}, {"a": (12, 3)})
    assert hours(store, 3) == hours(store, 2, 1) == {}


@pytest.mark.parametrize("variables", [{}])
def test_an_attempt_counts_only_until_its_lease_runs_out(store):
    clock = DatabaseClock(store)
    submit(store)
    claim(store, seconds=HOUR)
    clock.now += 5 * HOUR
    assert hours(store) == {"default": (1, 0)}
    transact(store, leases.expire)
    claim(store, seconds=9 * HOUR)
    clock.now += 2 * HOUR
    assert hours(store) == {"default": (3, 0)}


def test_hours_are_what_was_held_times_how_long(store):
    submit(store, resources={"cpus": 3})
    finish(store, claim(store))
    with store.database.write() as connection:
        connection.execute(holdings.update().values(claimed_at=holdings.c.ended_at - 2 * HOUR))
        found = usage.hours(connection, date.min, date.max)
    assert found == {"default": (pytest.approx(6), 0)}


def test_the_migration_counts_earlier_attempts_from_their_events(store):
    submit(store, resources={"cpus": 2, "device": "cuda", "gpu_share": 0.5})
    transact(store, leases.hand_back, claim(store, gpus=1), "Stopped.")
    claim(store, seconds=HOUR, gpus=1)
    with store.database.write() as connection:
        ago = Now() - HOUR * (8 - job_events.c.id)  # Queued, running, queued, and running for four.
        connection.execute(job_events.update().values(time=ago))
        connection.execute(holdings.delete())
        connection.execute(job_rows.update().values(claimed_at=None, held_gpus=0))
        for statement in (r0009_projects.PAST_ATTEMPTS, r0009_projects.RUNNING_ATTEMPTS):
            connection.exec_driver_sql(statement)
    assert transact(store, usage.hours)["default"] == pytest.approx((10, 2.5), rel=0.05)
