"""`POST /v1/policies/{reference}/act` while its alias moves and no worker is alive.

python benchmarks/act_by_name.py

Eight clients, each a process, call by name. In turns with that, they call a job's `/act`.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import rlyard
from local_service import running

CLIENTS, ROUNDS, MOVES_IN_A_ROUND, ROUND_SECONDS = 8, 4, 25, 5.0
OBSERVATION = [0.6, 0.8, 1.0]
NAME, REFERENCE = "pendulum", "pendulum@production"


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def keep_calling(url: str, job_id: str | None, until: float) -> list[tuple[float, int, float]]:
    """Each call's seconds, version and action. Nothing is retried, so any error is raised."""
    calls = []
    with rlyard.Client(url, retries=0) as client:
        act = client.job(job_id).act if job_id else partial(client.policies.act, REFERENCE)
        while time.time() < until:
            began = time.perf_counter()
            answer = act(OBSERVATION)
            seconds = time.perf_counter() - began
            calls.append((seconds, getattr(answer, "version", 0), answer.actions[0]))
    return calls


def publish(client: rlyard.Client) -> tuple[str, dict[int, float]]:
    """A job's id, and the action that each version must give, according to torch."""
    expected = {}
    for seed in (1, 2):
        job = client.submit(algorithm="sac", env="Pendulum-v1", total_steps=200, seed=seed).wait()
        print(f"Publishing took {timed(partial(client.policies.publish, NAME, job)):.1f} s.")
        expected[seed] = float(job.policy().predict(np.float32(OBSERVATION))[0][0])
    assert abs(expected[1] - expected[2]) > 1e-3
    client.policies.promote(NAME, "production", 1)
    first = timed(lambda: client.policies.act(REFERENCE, OBSERVATION))
    print(f"The first call by name took {1000 * first:.0f} ms.")
    print(f"The first call to a job took {timed(lambda: job.act(OBSERVATION)):.1f} s.")
    return job.id, expected


def play_round(
    client: rlyard.Client, pool: ProcessPoolExecutor, job_id: str | None
) -> list[tuple[float, int, float]]:
    """The alias moves in a job's rounds too, so that both bear the same load."""
    until = time.time() + ROUND_SECONDS
    callers = [pool.submit(keep_calling, client.url, job_id, until) for _ in range(CLIENTS)]
    version = client.policies.get(REFERENCE).version
    for left in range(MOVES_IN_A_ROUND, 0, -1):
        time.sleep(max(until - time.time(), 0) / (left + 1))
        version = client.policies.promote(NAME, "production", 3 - version).version
    return [call for caller in callers for call in caller.result()]


def main() -> None:
    with ProcessPoolExecutor(CLIENTS) as pool, tempfile.TemporaryDirectory() as folder:
        list(pool.map(time.sleep, [0.1] * CLIENTS))  # They start before torch is imported.
        with running(Path(folder), "serve", "--slots", "1") as client:
            job_id, expected = publish(client)
        with running(Path(folder), "api") as client:
            first = timed(lambda: client.policies.act(REFERENCE, OBSERVATION))
            print(f"After a restart, the first call by name took {1000 * first:.0f} ms.")
            assert not client.workers()
            by_name, by_job = [], []
            for _ in range(ROUNDS):
                by_name += play_round(client, pool, None)
                by_job += play_round(client, pool, job_id)

    wrong = sum(abs(action - expected[version]) > 1e-4 for _, version, action in by_name)
    moves = ROUNDS * MOVES_IN_A_ROUND
    print(f"Over {moves} moves, no call failed, and {wrong} answers were another version's.\n")
    print("| Address | Calls | Median | 99th percentile |\n|---|---|---|---|")
    for address, calls in (("By name", by_name), ("By job", by_job)):
        times = [1000 * seconds for seconds, _, _ in calls]
        median, slow = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        print(f"| {address} | {len(times):,} | {median:.1f} ms | {slow:.1f} ms |")
    assert not wrong
    assert {version for _, version, _ in by_name} == expected.keys()


if __name__ == "__main__":
    main()
