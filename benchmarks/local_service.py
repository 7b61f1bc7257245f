"""`rlyard serve` in a temporary home, for a benchmark."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rlyard
from rlyard_schemas.home import local_url


@contextmanager
def local_service(slots: int) -> Iterator[rlyard.Client]:
    with (
        tempfile.TemporaryDirectory() as home,
        running(Path(home), "serve", "--slots", str(slots)) as client,
    ):
        yield client


@contextmanager
def running(home: Path, *command: str) -> Iterator[rlyard.Client]:
    """`command` is `serve` or `api`, with its options."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RLYARD_")}
    with (home / "log").open("w+") as log:
        arguments = [*command, "--home", str(home), "--port", "0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "rlyard", *arguments], env=environment, stderr=log
        )
        try:
            while not (url := local_url(home) or _url_of_api(Path(log.name))):
                if process.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.1)
            with rlyard.Client(url) as client:
                yield client
        finally:
            process.terminate()
            process.wait()


def _url_of_api(log: Path) -> str | None:
    """`rlyard api` does not announce itself in its home, as `serve` does."""
    found = re.search(r"Serving the API at (\S+)\n", log.read_text())
    return found[1] if found else None


def training_span(job: rlyard.Job) -> float:
    """Seconds from its first training step until its row said that it had succeeded."""
    clock = job.metrics("time/elapsed_seconds").series["time/elapsed_seconds"]
    return job.finished_at.timestamp() - (clock.times[0] - clock.values[0])
