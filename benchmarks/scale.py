"""How the service answers as SQLite or PostgreSQL fills up. See docs/benchmarks.md."""

import asyncio
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median, quantiles

import httpx
import sqlalchemy as sa

from cluster import Cluster
from rlyard_schemas.metrics import Sample
from rlyard_store import tables
from rlyard_store.ids import new_id
from rlyard_store.results import metrics
from rlyard_store.settings import Settings
from rlyard_store.store import Store
from rows import claim, submit, transact
from servers import Postgres, Redis

SMALL, LARGE, ROUNDS = 1000, 100_000, 200
POINTS, SPIKE_AT = 1_000_000, 654_321
CLIENTS, POLLS = 100, 50
SPEC = {"algorithm": "a2c", "env": "CartPole-v1", "labels": {"team": "t0"}}


class Site:
    """An API process over a database that holds `count` jobs, a twentieth of them queued."""

    def __init__(self, stack, urls, count):
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()), "home")
        variables = {f"RLYARD_{name.upper()}": url for name, url in urls.items()}
        cluster = stack.enter_context(Cluster(home, variables, lease_seconds=3600))
        self.store = stack.enter_context(closing(Store.open(Settings(home=home, **urls))))
        self.job = submit(self.store, **SPEC)
        transact(self.store, self._fill, count - 1)
        self.url = cluster.api().url
        self.http = stack.enter_context(httpx.Client(base_url=self.url, trust_env=False))

    def _fill(self, connection, count):
        template = {k: v for k, v in self.job._asdict().items() if k != "serial"}
        rows = [
            template | {"id": new_id("job"), "state": "succeeded" if n % 20 else "queued"}
            for n in range(count)
        ]
        for start in range(0, count, 2000):
            connection.execute(tables.jobs.jobs.insert(), rows[start : start + 2000])
        serials = connection.scalars(
            sa.select(tables.jobs.jobs.c.serial).offset(1).order_by("serial")
        ).all()
        labels = [{"job": n, "key": "team", "value": f"t{n % 10}"} for n in serials]
        connection.execute(tables.jobs.job_labels.insert(), labels)
        event = {"time": 0, "state": "queued", "attempt": 0, "reason": "Submitted."}
        connection.execute(tables.jobs.job_events.insert(), [event | {"job": n} for n in serials])
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # As autovacuum would have, while it grew.

    def get(self, path):
        return self.http.get(path).raise_for_status()


OPERATIONS = {
    "List": lambda site: site.get("/v1/jobs"),
    "List by state": lambda site: site.get("/v1/jobs?state=queued"),
    "List by label": lambda site: site.get("/v1/jobs?label=team=t3"),
    "Submit": lambda site: site.http.post("/v1/jobs", json=SPEC).raise_for_status(),
    "Claim": lambda site: claim(site.store, seconds=3600).id,
}


def milliseconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - began)


def report(text, met):
    print(f"  {text}: {'met' if met else 'MISSED'}", flush=True)
    return met


def growth(small, large):
    times = {(name, site): [] for name in OPERATIONS for site in (small, large)}
    for _ in range(ROUNDS):
        for (name, site), taken in times.items():
            taken.append(milliseconds(OPERATIONS[name], site))
    for name in OPERATIONS:
        few, many = median(times[name, small]), median(times[name, large])
        figures = f"{few:.1f} ms with {SMALL:,} jobs, {many:.1f} ms with {LARGE:,}"
        yield report(f"{name}: {figures}, {many / few:.2f}x, target 2x", many <= 2 * few)


def long_series(site):
    for start in range(0, POINTS, 20_000):
        steps = range(start + 1, start + 20_001)
        samples = [
            Sample(step=s, time=s, values={"m": 1e6 if s == SPIKE_AT else s % 7}) for s in steps
        ]
        transact(site.store, metrics.append, site.job, samples)
    path = f"/v1/jobs/{site.job.id}/metrics?max_points=1000"
    series = site.get(path).json()["series"]["m"]
    assert (len(series["steps"]), series["steps"][-1], max(series["max"])) == (1000, POINTS, 1e6)
    taken = median(milliseconds(site.get, path) for _ in range(50))
    return report(f"{POINTS:,} points as 1,000 buckets: {taken:.1f} ms, target 50 ms", taken < 50)


def crowd(site):
    job = f"/v1/jobs/{site.job.id}"
    paths = [job, f"{job}/metrics?after_step={POINTS - 10}", f"{job}/logs", "/v1/jobs"]
    times, errors = [], []

    async def poll():
        async with httpx.AsyncClient(base_url=site.url, trust_env=False, timeout=30) as http:
            for index in range(POLLS):
                began = time.perf_counter()
                try:
                    (await http.get(paths[index % len(paths)])).raise_for_status()
                except httpx.HTTPError as error:
                    errors.append(error)
                times.append(1000 * (time.perf_counter() - began))

    async def poll_together():
        await asyncio.gather(*(poll() for _ in range(CLIENTS)))

    asyncio.run(poll_together())
    figures = f"median {median(times):.0f} ms, 99th percentile {quantiles(times, n=100)[-1]:.0f} ms"
    text = f"{CLIENTS} clients, {len(times):,} requests: {len(errors)} errors ({figures}), target 0"
    return report(text, not errors)


def measure(title, new_urls):
    print(title, flush=True)
    with ExitStack() as stack:
        small, large = (Site(stack, new_urls(), count) for count in (SMALL, LARGE))
        return [*growth(small, large), long_series(large), crowd(large)]


def main():
    met = measure("SQLite", dict)
    with Postgres() as postgres, Redis() as redis:
        met += measure(
            "PostgreSQL",
            lambda: {"database_url": postgres.new_database(), "broker_url": redis.new_database()},
        )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
