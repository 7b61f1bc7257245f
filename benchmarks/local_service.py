"""`rlyard serve` in a temporary home, for a benchmark."""

import os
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
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RLYARD_")}
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("w+") as log:
        arguments = ["serve", "--home", home, "--port", "0", "--slots", str(slots)]
        process = subprocess.Popen(
            [sys.executable, "-m", "rlyard", *arguments], env=environment, stderr=log
        )
        try:
            while not (url := local_url(Path(home))):
                if process.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.1)
            with rlyard.Client(url) as client:
                yield client
        finally:
            process.terminate()
            process.wait()


def training_span(job: rlyard.Job) -> float:
    """Seconds from its first training step until its row said that it had succeeded."""
    clock = job.metrics("time/elapsed_seconds").series["time/elapsed_seconds"]
    return job.finished_at.timestamp() - (clock.times[0] - clock.values[0])
