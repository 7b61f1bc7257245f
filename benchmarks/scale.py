"""How the service answers as its database fills up, as requests wait, and as projects compete.

See docs/benchmarks.md. Name some rows to measure only those: `scale.py streams storage`.
"""

import argparse
import asyncio
import os
import resource
import select
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median, quantiles

import httpx
import psutil
import sqlalchemy as sa

from cluster import Cluster
from crowds import send_get, status_of
from processes import wait_for
from records import save_checkpoint
from rlyard_schemas.metrics import Sample
from rlyard_store import tables
from rlyard_store.ids import new_id
from rlyard_store.results import metrics
from rlyard_store.settings import Settings
from rlyard_store.store import Store
from rows import claim, submit, transact
from servers import S3_KEY, S3_SECRET, Postgres, Redis

SMALL, LARGE, ROUNDS = 1000, 100_000, 200
POINTS, SPIKE_AT = 1_000_000, 654_321
CLIENTS, POLLS = 100, 50
STREAMS, DOWNLOADS, SPELLS, SPELL_SECONDS = 1000, 100, 2, 10
SPEC = {"algorithm": "a2c", "env": "CartPole-v1", "labels": {"team": "t0"}}
FLOOD, SHARED_SECONDS = 1000, 240
ROOT = Path(__file__).resolve().parents[1]
BEFORE_SHARES = "5c59847"  # The last commit whose claim went by priority and age alone.
CLAIM_NEEDS = ("migrations", "schemas", "store", "tests/support")


class Site:
    """An API process over a database that holds `count` jobs, a twentieth of them queued."""

    def __init__(self, stack, urls, count):
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()), "home")
        variables = {f"RLYARD_{name.upper()}": url for name, url in urls.items()}
        self.cluster = stack.enter_context(Cluster(home, variables, lease_seconds=3600))
        self.store = stack.enter_context(closing(Store.open(Settings(home=home, **urls))))
        if count:
            self.job = submit(self.store, **SPEC)
            transact(self.store, self._fill, count - 1)
        self.start_api(stack)

    def start_api(self, stack, **variables):
        self.cluster.variables |= variables
        api = self.cluster.api(port=0)
        self.url, self.process = api.url, psutil.Process(api.process.pid)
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


def list_times(site):
    """Over as long as an idle stream's slowest routine, its keep-alive, takes to come round."""
    times, deadline = [], time.monotonic() + SPELL_SECONDS
    while time.monotonic() < deadline:
        times.append(milliseconds(OPERATIONS["List"], site))
    return times


def against_none(text, alone, beside):
    none, some = median(alone), median(beside)
    tails = [quantiles(times, n=100)[-1] for times in (beside, alone)]
    figures = (
        f"{some:.1f} ms against {none:.1f} ms (99th percentile {tails[0]:.0f} and {tails[1]:.0f})"
    )
    return report(f"List {text}: {figures}, {some / none:.2f}x, target 2x", some <= 2 * none)


def idle_cpu(site):
    before = sum(site.process.cpu_times()[:2])
    time.sleep(SPELL_SECONDS)
    return (sum(site.process.cpu_times()[:2]) - before) / SPELL_SECONDS


def idle_streams(site):
    """Each on a job of its own. Half of the jobs are running, and half queued."""
    rows = [submit(site.store, **SPEC) for _ in range(STREAMS)]
    for row in rows[::2]:
        claim(site.store, seconds=3600, only_job=row.id)
    alone, beside = [], []
    for _ in range(SPELLS):
        alone += list_times(site)
        with ExitStack() as stack:
            streams = [send_get(stack, site.url, f"/v1/jobs/{row.id}/stream") for row in rows]
            assert set(map(status_of, streams)) == {200}
            beside += list_times(site)
            busy = idle_cpu(site)
            assert len(site.process.net_connections()) > STREAMS
        quiet = idle_cpu(site)
    print(f"  The API with {STREAMS:,} idle streams: {busy:.1%} of a CPU, against {quiet:.1%}")
    return against_none(f"with {STREAMS:,} idle streams", alone, beside)


def silent_storage(site):
    """Another API takes over, whose S3 is a socket that is listened on and never read."""
    save_checkpoint(site.store, site.job, 1)
    with ExitStack() as stack:
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1000))
        site.start_api(
            stack,
            RLYARD_STORAGE_URL="s3://silent",
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{silent.getsockname()[1]}",
            AWS_ACCESS_KEY_ID=S3_KEY,
            AWS_SECRET_ACCESS_KEY=S3_SECRET,
        )
        alone, downloads = list_times(site), select.poll()
        for _ in range(DOWNLOADS):
            download = send_get(stack, site.url, f"/v1/jobs/{site.job.id}/policy")
            downloads.register(download, select.POLLIN)
        beside = list_times(site)
        stack.enter_context(silent.accept()[0])
        assert not downloads.poll(0), "the downloads must still be waiting"
    return against_none(f"while {DOWNLOADS} downloads wait for silent storage", alone, beside)


def start_claimer(stack, root, urls):
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    url = urls.get("database_url", f"sqlite:///{folder}/rlyard.db")
    path = os.pathsep.join(str(root / each) for each in CLAIM_NEEDS)
    claimer = subprocess.Popen(
        [sys.executable, ROOT / "benchmarks" / "claims.py", url],
        env=os.environ | {"PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    stack.enter_context(claimer)
    assert claimer.stdout.readline().startswith(str(root)), f"it did not run the code in {root}"
    return claimer


def claim_against_old(new_urls):
    """Each commit's own code and schema, on a database of its own. They take turns."""
    with ExitStack() as stack:
        old = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        archive = subprocess.check_output(["git", "archive", BEFORE_SHARES, *CLAIM_NEEDS], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        times = {start_claimer(stack, root, new_urls()): [] for root in (old, ROOT)}
        for _ in range(ROUNDS):
            for claimer, taken in times.items():
                print(file=claimer.stdin, flush=True)
                taken.append(float(claimer.stdout.readline()))
    before, now = map(median, times.values())
    figures = f"{now:.1f} ms against {before:.1f} ms at {BEFORE_SHARES}, {now / before:.2f}x"
    return report(f"Claim, {LARGE:,} jobs in 200 projects: {figures}, target 2x", now <= 2 * before)


class Contest:
    """An API and a worker, at which projects queue jobs that train for a given time."""

    def __init__(self, stack, urls, slots):
        self.site = Site(stack, urls, 0)
        self.site.cluster.worker("--slots", slots, "--cpus", slots)
        self.wait_for_end(self.submit("first", 1))  # It may have to compile the kernels.

    def submit(self, project, seconds):
        spec = SPEC | {"project": project, "stop": {"seconds": seconds}, "total_steps": 10**9}
        spec |= {"evaluation": {"enabled": False}}
        return self.site.http.post("/v1/jobs", json=spec).raise_for_status().json()["id"]

    def wait_for_end(self, job_id):
        wait_for(lambda: self.site.get(f"/v1/jobs/{job_id}").json()["finished_at"], 600)

    def started(self):
        jobs = tables.jobs.jobs
        with self.site.store.database.read() as connection:
            return connection.execute(jobs.select().where(jobs.c.started_at.is_not(None))).all()


def single_behind_flood(stack, urls):
    contest = Contest(stack, urls, slots=1)
    for _ in range(FLOOD):
        contest.submit("large", 1)
    contest.wait_for_end(job_id := contest.submit("small", 1))
    started = contest.started()
    single = next(job for job in started if job.id == job_id)
    ahead = sum(single.created_at < job.started_at < single.started_at for job in started)
    waited = single.started_at - single.created_at
    figures = f"{ahead} started ahead of it, and it waited {waited:.1f} s, target 0"
    return report(f"One job behind another project's {FLOOD:,}: {figures}", ahead == 0)


def three_to_one(stack, urls):
    """On two slots. The lighter project's jobs are the longer."""
    contest = Contest(stack, urls, slots=2)
    contest.site.http.put("/v1/projects/heavy", json={"weight": 3}).raise_for_status()
    for _ in range(2 * SHARED_SECONDS):
        contest.submit("light", 4)
        contest.submit("heavy", 1)
    time.sleep(SHARED_SECONDS)
    started, now = contest.started(), time.time()
    heavy, light = (
        sum((job.finished_at or now) - job.started_at for job in started if job.project == name)
        for name in ("heavy", "light")
    )
    figures = f"{heavy:.0f} s and {light:.0f} s of slots, {heavy / light:.2f} to 1"
    text = f"Weights 3 and 1: {figures}, target within 10% of 3"
    return report(text, abs(heavy / light - 3) <= 0.3)


def measure(title, new_urls, rows):
    print(title, flush=True)
    met = []
    if "size" in rows:
        with ExitStack() as stack:
            small, large = (Site(stack, new_urls(), count) for count in (SMALL, LARGE))
            met += [*growth(small, large), long_series(large), crowd(large)]
    for name, row in (("streams", idle_streams), ("storage", silent_storage)):
        if name in rows:
            with ExitStack() as stack:
                met.append(row(Site(stack, new_urls(), SMALL)))
    if "claim" in rows:
        met.append(claim_against_old(new_urls))
    for name, row in (("turn", single_behind_flood), ("weights", three_to_one)):
        if name in rows:
            with ExitStack() as stack:
                met.append(row(stack, new_urls()))
    return met


def main():
    every = ("size", "streams", "storage", "claim", "turn", "weights")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"Any of {', '.join(every)}. By default, all.")
    if unknown := set(rows := parser.parse_args().rows or every) - set(every):
        parser.error(f"there are no rows called {', '.join(unknown)}")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * STREAMS), hard))

    met = measure("SQLite", dict, rows)
    with Postgres() as postgres, Redis() as redis:
        met += measure(
            "PostgreSQL",
            lambda: {"database_url": postgres.new_database(), "broker_url": redis.new_database()},
            rows,
        )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
