"""Finding a job by name among 100,000, and reading the largest study that is allowed."""

import json
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psycopg

from rlyard_api.service.access import OWNER
from rlyard_api.service.jobs import Jobs
from rlyard_api.service.studies import Studies, advance
from rlyard_migrations import upgrade
from rlyard_schemas.records.queries import JobQuery
from rlyard_store import studies, tables
from rlyard_store.database import Database
from rlyard_store.ids import new_id
from rlyard_store.settings import Settings
from rlyard_store.store import Store
from rows import submit, transact
from servers import Postgres
from studying import JOB

JOBS, TRIALS, SEEDS = 100_000, 665, 3


def report(name, action, *arguments):
    times = []
    for _ in range(9):
        began = time.perf_counter()
        action(*arguments)
        times.append(1000 * (time.perf_counter() - began))
    print(f"  {name}: {median(times):.0f} ms", flush=True)


def add_jobs(connection, first):
    template = {key: value for key, value in first._asdict().items() if key != "serial"}
    template |= {"state": "succeeded", "resolved": {"as long as a real one": "x" * 1500}}
    for start in range(0, JOBS, 2000):
        ids = [new_id("job") for _ in range(2000)]
        rows = [
            template | {"id": each, "search_text": f"{each}\nrun {start + n}\ncartpole-v1"}
            for n, each in enumerate(ids)
        ]
        connection.execute(tables.jobs.jobs.insert(), rows)


def add_trials(connection, study_id):
    """All but the last, after the first that submitting has made."""
    study = studies.get(connection, study_id)
    for number in range(1, TRIALS - 1):
        studies.add_trial(connection, study, number, {"algorithm.gamma": number / TRIALS})
        studies.add_runs(connection, study, number, range(SEEDS), confirms=False)
    trials, runs = tables.studies.study_trials, tables.studies.study_runs
    connection.execute(
        trials.update().where(trials.c.number > 0).values(state="succeeded", score=1)
    )
    done = {"outcome": "succeeded", "score": 1, "marks": [1.0] * 10, "job_id": "job_deleted"}
    connection.execute(runs.update().where(runs.c.trial > 0).values(done))


def measure(store):
    search = {"algorithm.gamma": {"low": 0, "high": 1}}
    spec = {"job": JOB, "search": search, "trials": TRIALS, "max_concurrent_jobs": SEEDS}
    study = Studies(store, OWNER).submit(json.dumps(spec))
    transact(store, add_trials, study.id)
    transact(store, add_jobs, submit(store, name="the oldest"))
    if not store.database.is_sqlite:
        with psycopg.connect(store.settings.database_url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")  # As autovacuum would have, while it grew.
    for kind, name in (("common", "run"), ("only the oldest job's", "oldest")):
        report(f"List by a name that is {kind}", Jobs(store, OWNER).page, JobQuery(name=name))
    report(
        f"Get a study of {study.progress.jobs_total:,} jobs", Studies(store, OWNER).get, study.id
    )
    report("See that it has no move to make", advance, store, study.id)


def main():
    with Postgres() as postgres:
        for name, url in (("SQLite", ""), ("PostgreSQL", postgres.new_database())):
            print(name)
            with tempfile.TemporaryDirectory() as home:
                settings = Settings(home=Path(home), database_url=url)
                with closing(Database(settings.database_url)) as database:
                    upgrade(database)
                with closing(Store.open(settings)) as store:
                    measure(store)


if __name__ == "__main__":
    main()
