"""Times claims among 100,000 jobs in 200 projects, for `scale.py claim`.

It fills the database at the given URL, and then prints one claim's milliseconds for each line of
its input. It uses whichever rlyard is on PYTHONPATH, so that two commits can take turns.
"""

import sys
import time
from collections import deque
from types import SimpleNamespace

from rlyard_migrations import upgrade
from rlyard_schemas.records.jobs import JobState
from rlyard_store import tables
from rlyard_store.database import Database
from rlyard_store.scheduling.transitions import change_state
from rows import claim, submit, transact

JOBS, PROJECTS, RUNNING = 100_000, 200, 100


def fill(connection, job):
    """Nine in ten are queued. Each project has a weight and a limit, where there are such."""
    copied = ", ".join(set(job._fields) - {"serial", "id", "project", "state"})
    connection.exec_driver_sql(
        f"""
        WITH RECURSIVE numbers(n) AS (
            SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {JOBS}
        )
        INSERT INTO jobs (id, project, state, {copied})
        SELECT 'job_' || n, 'p' || (n - n / {PROJECTS} * {PROJECTS}),
            CASE WHEN n < {JOBS // 10} THEN 'succeeded' ELSE 'queued' END, {copied}
        FROM numbers, jobs ORDER BY n
        """
    )
    connection.exec_driver_sql(
        "INSERT INTO job_events (job, time, state, attempt, reason) "
        "SELECT serial, 0, 'queued', 0, 'Submitted.' FROM jobs"
    )
    if hasattr(tables, "projects"):
        settings = [
            {"name": f"p{n}", "weight": 1 + n % 3, "max_running_jobs": 10} for n in range(PROJECTS)
        ]
        connection.execute(tables.projects.projects.insert(), settings)
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE")  # As autovacuum would have, while it grew.


def main(url):
    store = SimpleNamespace(database=Database(url, patient=True))
    upgrade(store.database)
    transact(store, fill, submit(store, project="p0"))
    running = deque(claim(store, seconds=3600) for _ in range(RUNNING))
    print(tables.__file__, flush=True)
    for _ in sys.stdin:
        transact(store, change_state, running.popleft(), JobState.SUCCEEDED, "Done.")
        began = time.perf_counter()
        running.append(claim(store, seconds=3600))
        print(1000 * (time.perf_counter() - began), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
