"""Many short jobs on PostgreSQL, Redis and S3, under random faults. See docs/benchmarks.md."""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import rlyard
from cluster import Cluster, assert_equals_an_unbroken_run
from processes import wait_for
from servers import Postgres, Redis, Seaweed

LEASE_SECONDS = 6
SEEDS = 8


class Mischief:
    """Each public method is one fault, and leaves the deployment whole again."""

    def __init__(self, cluster, postgres, redis, s3, rng):
        self._cluster, self._postgres, self._redis, self._s3 = cluster, postgres, redis, s3
        self._rng = rng
        self.api = cluster.api()
        self.workers = [cluster.worker("--slots", 1) for _ in range(2)]
        self.retired = []

    def kill_a_job(self):
        for process in self._rng.choice(self.workers).job_processes():
            with suppress(psutil.Error):
                process.kill()

    def kill_a_worker(self):
        self._replace_a_worker(signal.SIGKILL)

    def stop_a_worker(self):
        self._replace_a_worker(signal.SIGTERM)

    def freeze_a_worker(self):
        worker = self._rng.choice(self.workers).process
        worker.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 3)
        worker.send_signal(signal.SIGCONT)

    def kill_the_api(self):
        self.api.process.kill()
        self.api.process.wait()
        self.api = self._cluster.api()

    def wipe_redis(self):
        self._redis.kill()
        self._redis.start()

    def crash_postgresql(self):
        self._postgres.kill()
        time.sleep(self._rng.uniform(0, 3))
        self._postgres.start()

    def freeze_the_storage(self):
        self._s3.signal(signal.SIGSTOP)
        time.sleep(self._rng.uniform(1, 6))
        self._s3.signal(signal.SIGCONT)

    def _replace_a_worker(self, number):
        self.retired.append(self.workers.pop(self._rng.randrange(len(self.workers))))
        self.retired[-1].process.send_signal(number)
        self.workers.append(self._cluster.worker("--slots", 1))


FAULTS = [name for name in vars(Mischief) if not name.startswith("_")]


def job_spec(index):
    algorithms = (
        "a2c",
        {"name": "sac", "batch_size": 16, "learning_starts": 4200, "train_every": 4},
    )
    return {
        "algorithm": algorithms[index % 2],
        "env": {"id": ("CartPole-v1", "Pendulum-v1")[index % 2], "num_envs": 8},
        "network": {"hidden": [16]},
        "seed": index % SEEDS,
        "total_steps": 12_000,
        "evaluation": {"episodes": 1, "every_steps": 6000},
        "metrics": {"every_steps": 500},
        "checkpoints": {"every_steps": 2000},
        "max_retries": 100,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, began = random.Random(arguments.seed), time.monotonic()

    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Redis() as redis,
        Seaweed() as s3,
    ):
        variables = {
            "RLYARD_DATABASE_URL": postgres.new_database(),
            "RLYARD_BROKER_URL": redis.new_database(),
            "RLYARD_STORAGE_URL": "s3://rlyard",
            **s3.variables(),
        }
        with Cluster(Path(folder, "home"), variables, LEASE_SECONDS) as cluster:
            mischief = Mischief(cluster, postgres, redis, s3, rng)
            client = mischief.api.client()
            jobs = [client.submit(job_spec(index)) for index in range(arguments.jobs)]
            faults, deadline = Counter(), began + 120 + 15 * len(jobs)
            while left := unfinished(client):
                assert time.monotonic() < deadline, f"{left} jobs never finished"
                time.sleep(rng.uniform(1, 6))
                fault = rng.choice(FAULTS)
                print(f"{left:>4} jobs left: {fault.replace('_', ' ')}", flush=True)
                getattr(mischief, fault)()
                faults[fault] += 1

            for job in jobs:
                assert_equals_an_unbroken_run(job.refresh(), Path(folder))
            wait_for(lambda: not any(worker.family() for worker in mischief.retired))
            wait_for(lambda: not any(worker.busy_processes() for worker in mischief.workers))

    resumed = [job for job in jobs if job.attempt > 1]
    assert all(job.resumed_exactly for job in resumed)
    print(
        f"\n{len(jobs)} jobs under {faults.total()} faults, in {time.monotonic() - began:.0f} s. "
        f"{len(resumed)} were interrupted. Each succeeded exactly once, with the weights and "
        f"curves of an unbroken run, and no process was left.\n{dict(faults)}"
    )


def unfinished(client):
    def count():
        with suppress(rlyard.RlyardError):
            return [len(list(client.jobs(state=["queued", "running"], page_size=1000)))]

    return wait_for(count)[0]


if __name__ == "__main__":
    main()
