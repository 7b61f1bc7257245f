"""What the service costs: the wait before a job trains, and its own CPU time beside one.

python benchmarks/overhead.py
"""

import os
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import rlyard
from local_service import local_service

STARTS = 9
WATCHED_SECONDS = 20
JOBS = {"a2c": "CartPole-v1", "sac": "Pendulum-v1", "a3c": "CartPole-v1"}


def seconds_to_train(client: rlyard.Client, **settings: Any) -> float:
    """From before the request to the first metric, which follows the first steps."""
    brief = {"total_steps": 64, "metrics": {"every_steps": 1}, "evaluation": {"episodes": 1}}
    began = time.time()
    job = client.submit(brief, **settings).wait()
    return min(series.times[0] for series in job.metrics().series.values()) - began


def report_starts(client: rlyard.Client, title: str, **settings: Any) -> None:
    times = []
    for index in range(STARTS):
        time.sleep(0.3 + index / STARTS)  # So that submissions meet every phase of the polling.
        times.append(seconds_to_train(client, **settings))
    spread = f"{min(times):.2f} to {max(times):.2f}"
    print(f"| {title} | {statistics.median(times):.2f} s ({spread}) | under 1 s |")


def report_cost(title: str, watched: rlyard.Job | None = None) -> None:
    [service] = psutil.Process(os.getpid()).children()
    before, began = sum(service.cpu_times()[:2]), time.monotonic()
    if watched:
        with suppress(TimeoutError):
            watched.wait(3 * WATCHED_SECONDS)  # It polls less often as time goes on.
    else:
        time.sleep(WATCHED_SECONDS)
    share = (sum(service.cpu_times()[:2]) - before) / (time.monotonic() - began)
    print(f"| {title} | {share:.1%} of a core | under 3% |")


def main() -> None:
    print("| Measure | Result | Target |\n|---|---|---|")
    with local_service(slots=1) as client, tempfile.TemporaryDirectory() as code:
        seconds_to_train(client, algorithm="a2c", env=JOBS["a2c"])  # The worker becomes idle.
        for algorithm, env in JOBS.items():
            report_starts(
                client, f"Submit to first step, {algorithm}", algorithm=algorithm, env=env
            )
        Path(code, "own.py").write_text("from gymnasium.envs.classic_control import CartPoleEnv")
        own = {"algorithm": "a2c", "env": {"entry_point": "own:CartPoleEnv"}, "code": code}
        report_starts(client, "Upload and submit to first step, a2c with a bundle", **own)

        report_cost("API and worker, idle")
        for algorithm in ("a2c", "sac"):
            job = client.submit(algorithm=algorithm, env=JOBS[algorithm], total_steps=10**9)
            time.sleep(5)
            report_cost(f"API and worker, beside {algorithm}")
            report_cost("The same, while a client waits for the job", job)
            job.cancel()


if __name__ == "__main__":
    main()
