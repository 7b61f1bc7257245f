"""The time and peak memory of `rlyard backup` and `restore`, with the usual data and ten times it.

See docs/benchmarks.md. The usual data is 100 jobs, each with three checkpoints of two files, 1,000
points of metrics and 100 lines of log.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from backing_up import Site
from processes import RLYARD, environment
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.metrics import Sample
from rlyard_store.ids import new_id
from rlyard_store.results import checkpoints, logs, metrics
from rlyard_store.store import Store
from rows import submit
from servers import Postgres, Redis, Seaweed, new_deployment

FILE_BYTES = {POLICY_FILE: 40_000, STATE_FILE: 160_000}
SERIES, STEPS, LINES, CHECKPOINTS = 10, 100, 100, 3
GROWTH = 10
# A forked process starts from its parent's peak, so a small parent runs and measures each command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def add_job(store: Store, scratch: Path) -> None:
    job, saved = submit(store), []
    for step in range(CHECKPOINTS):
        name, files = new_id("ckpt"), {}
        for part, size in FILE_BYTES.items():
            scratch.write_bytes(os.urandom(size))
            key = f"{checkpoints.job_prefix(job.id)}/{name}/{part}"
            files[part] = store.objects.upload(scratch, key)
        saved.append(checkpoints.Saved(name, step, 1, None, files))
    samples = [
        Sample(step=step, time=time.time(), values={f"m{n}": step / (n + 3) for n in range(SERIES)})
        for step in range(1, STEPS + 1)
    ]
    with store.database.write() as connection:
        metrics.append(connection, job, samples)
        logs.append(connection, job, [logs.Line(0, os.urandom(40).hex()) for _ in range(LINES)])
        for each in saved:
            checkpoints.add(connection, job, each, CHECKPOINTS)


def cost_of(site: Site, *arguments: object) -> Cost:
    command, began = [sys.executable, "-c", MEASURE, *RLYARD, *map(str, arguments)], time.time()
    peak = int(subprocess.check_output(command, env=environment(site.home, **site.variables)))
    return Cost(time.time() - began, peak / (1e6 if sys.platform == "darwin" else 1e3))


def measure(title: str, jobs: int, new_variables: Callable[[], dict[str, str]]) -> None:
    """The empty service shows what starting the command costs, once the servers are warm."""
    costs: dict[str, list[Cost]] = {"backup": [], "restore": []}
    with tempfile.TemporaryDirectory() as name:
        folder, made = Path(name), 0
        source, file = Site(folder / "source", **new_variables()), folder / "backup.tar"
        for turn, count in enumerate((0, 0, jobs, GROWTH * jobs)):
            with source.store(migrate=True) as store:
                for _ in range(count - made):
                    add_job(store, folder / "scratch")
            made, target = count, Site(folder / f"target-{turn}", **new_variables())
            costs["backup"].append(cost_of(source, "backup", file, "--force"))
            costs["restore"].append(cost_of(target, "restore", file))
    for command, (_, empty, usual, large) in costs.items():
        cells = [f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (empty, usual, large)]
        longer = (large.seconds - empty.seconds) / (usual.seconds - empty.seconds)
        growth = f"{longer:.1f}x | {large.megabytes / usual.megabytes:.2f}x"
        print(f"| {title}: {command} | {' | '.join(cells)} | {growth} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100, help="in the usual data")
    jobs = parser.parse_args().jobs
    print(f"| | Empty | {jobs:,} jobs | {GROWTH * jobs:,} jobs | Time past empty | Memory |")
    print("|---|---|---|---|---|---|", flush=True)
    measure("SQLite, folder", jobs, dict)
    with ExitStack() as stack:
        servers = [stack.enter_context(kind()) for kind in (Postgres, Redis, Seaweed)]
        measure("PostgreSQL, S3", jobs, lambda: new_deployment(*servers))


if __name__ == "__main__":
    main()
