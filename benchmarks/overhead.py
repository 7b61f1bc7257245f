"""What the service costs: the wait before a job trains, CPU time, memory, and sharing a machine.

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
from local_service import local_service, training_span
from workloads import A2C_CARTPOLE, SAC_CHEETAH, Spec

STARTS = 9
WATCHED_SECONDS = 20
JOBS = {"a2c": "CartPole-v1", "ppo": "Pendulum-v1", "sac": "Pendulum-v1", "a3c": "CartPole-v1"}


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


def memory_after(job: rlyard.Job, marks: tuple[int, ...]) -> list[float]:
    """The whole service's resident MiB, at each of those steps. The job is then cancelled."""
    sizes = []
    for steps in marks:
        while job.refresh().step < steps:
            assert not job.finished_at, job.error
            time.sleep(0.25)
        family = psutil.Process().children(recursive=True)
        sizes.append(sum(process.memory_info().rss for process in family) / 2**20)
    job.cancel().wait(check=False)
    return sizes


def report_memory(client: rlyard.Client, title: str, spec: Spec, usual_steps: int) -> None:
    job = client.submit(spec, total_steps=20 * usual_steps)
    sizes = memory_after(job, (usual_steps, 10 * usual_steps))
    print(f"| Memory, {title} | {sizes[0]:,.0f} MiB, then {sizes[1]:,.0f} | flat |")


def report_neighbours(client: rlyard.Client, title: str, spec: Spec) -> None:
    def seconds(count: int) -> float:
        jobs = [client.submit(spec) for _ in range(count)]
        return statistics.mean(training_span(job.wait()) for job in jobs)

    share = statistics.median(seconds(1) / seconds(2) for _ in range(3))
    print(f"| Speed of {title} beside another, against alone | {share:.0%} | no slower |")


def main() -> None:
    print("| Measure | Result | Target |\n|---|---|---|")
    with local_service(slots=2) as client, tempfile.TemporaryDirectory() as code:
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
            job.cancel().wait(check=False)

        report_memory(client, "a2c", {"algorithm": "a2c", "env": JOBS["a2c"]}, 200_000)
        report_memory(client, "ppo", {"algorithm": "ppo", "env": JOBS["ppo"]}, 100_000)
        small_replay = {"name": "sac", "buffer_size": 10_000}
        report_memory(client, "sac", {"algorithm": small_replay, "env": JOBS["sac"]}, 20_000)
        report_neighbours(client, "a2c", A2C_CARTPOLE | {"total_steps": 400_000})
        report_neighbours(client, "sac", SAC_CHEETAH | {"total_steps": 1500})


if __name__ == "__main__":
    main()
