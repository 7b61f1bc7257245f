"""The latency of `POST /v1/jobs/{id}/act`, through the Python client and over loopback.

python benchmarks/act.py
"""

import statistics
import time

import numpy as np

import rlyard
from local_service import local_service

REQUESTS = 1000
JOBS = (("a2c", "CartPole-v1", 4), ("sac", "Pendulum-v1", 3))


def seconds_to_act(job: rlyard.Job, observations: list[list[float]]) -> float:
    began = time.perf_counter()
    answer = job.act(observations)
    taken = time.perf_counter() - began
    assert len(answer.actions) == len(observations)
    return taken


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Policy | Observations | Median | 99th percentile |\n|---|---|---|---|")
    with local_service(slots=1) as client:
        for algorithm, env, size in JOBS:
            job = client.submit(algorithm=algorithm, env=env, total_steps=200).wait()
            first = seconds_to_act(job, [[0.0] * size])
            print(f"| {algorithm}, {env} | 1, with the export | {first:.1f} s | |")
            for count in (1, 100):
                batches = rng.standard_normal((REQUESTS, count, size)).tolist()
                times = [1000 * seconds_to_act(job, batch) for batch in batches]
                median, slow = statistics.median(times), statistics.quantiles(times, n=100)[-1]
                print(f"| {algorithm}, {env} | {count} | {median:.1f} ms | {slow:.1f} ms |")


if __name__ == "__main__":
    main()
