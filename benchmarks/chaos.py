"""Many short jobs and evaluations on PostgreSQL, Redis and S3, under random faults.

A backup is taken meanwhile, and restored onto SQLite and a folder, where the work is finished
again. See docs/benchmarks.md.
"""

import argparse
import logging
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

import rlyard
from cluster import Cluster, assert_equals_an_unbroken_run
from processes import Command, wait_for
from servers import Postgres, Redis, Seaweed

LEASE_SECONDS = 6
SEEDS = 5
JOBS_FOR_EACH_EVALUATION = 20
BACKUP_AT = 0.7  # Of the jobs finished.
PROJECTS = {"heavy": {"weight": 3}, "plain": {}, "limited": {"max_running_jobs": 1}}
TASKS = (
    ("a2c", "CartPole-v1"),
    ({"name": "a3c", "actors": 2}, "CartPole-v1"),
    ({"name": "ppo", "rollout_steps": 32, "epochs": 2}, "Pendulum-v1"),
    ({"name": "sac", "batch_size": 16, "learning_starts": 4200, "train_every": 4}, "Pendulum-v1"),
)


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

    def restart_each_in_turn(self):
        """As a rolling restart does: each is asked to stop once the one before it is back."""
        self.api.process.terminate()
        self.api.process.wait()
        self.api = self._cluster.api()
        for old in list(self.workers):
            self.workers.append(self._cluster.worker("--slots", 1))
            self._retire(old, signal.SIGTERM)
            old.process.wait()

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
        self._retire(self._rng.choice(self.workers), number)
        self.workers.append(self._cluster.worker("--slots", 1))

    def _retire(self, worker, number):
        self.workers.remove(worker)
        self.retired.append(worker)
        worker.process.send_signal(number)


FAULTS = [name for name in vars(Mischief) if not name.startswith("_")]


def job_spec(index):
    algorithm, env = TASKS[index % len(TASKS)]
    return {
        "project": list(PROJECTS)[index % len(PROJECTS)],
        "algorithm": algorithm,
        "env": {"id": env, "num_envs": 8},
        "network": {"hidden": [16]},
        "seed": index % SEEDS,
        "total_steps": 12_000,
        "evaluation": {"episodes": 1, "every_steps": 6000},
        "metrics": {"every_steps": 500},
        "checkpoints": {"every_steps": 2000},
        "max_retries": 100,
    }


def evaluation_spec(job):
    return {
        "policies": {"trained": {"job": job.id, "checkpoint": "latest"}, "chance": "random"},
        "scenarios": {"first": {}, "second": {}},
        "episodes": 100,
        "priority": 1,
        "max_retries": 100,
    }


def patiently(call):
    """What a call gives, once the service is able to answer it."""

    def attempt():
        with suppress(rlyard.RlyardError):
            return [call()]

    return wait_for(attempt)[0]


def unfinished(client):
    def count():
        return sum(p.usage.queued_jobs + p.usage.running_jobs for p in client.projects.list())

    return patiently(count)


def evaluate_more(client, evaluations):
    """Keep the evaluations in proportion to the jobs that have succeeded."""
    done = patiently(lambda: list(client.jobs(state="succeeded", page_size=1000)))
    wanted = len(done) // JOBS_FOR_EACH_EVALUATION - len(evaluations)
    for job in [job for job in done if job.id not in evaluations][:wanted]:
        submit = partial(client.evaluate, evaluation_spec(job), idempotency_key=job.id)
        evaluations[job.id] = patiently(submit).id


def rlyard_command(cluster, *arguments):
    with Command(cluster.home, *arguments, **cluster.variables) as command:
        assert command.process.wait() == 0, command.output


def check_jobs(client, job_ids, folder):
    """Returns those that were interrupted."""
    jobs = list(client.jobs(page_size=1000))
    assert sorted(job.id for job in jobs) == sorted(job_ids)
    for job in jobs:
        if job.resolved["algorithm"]["name"] == "a3c":
            check_a3c(job, folder)
        else:
            assert_equals_an_unbroken_run(job, folder)
            assert job.attempt == 1 or job.resumed_exactly, job.id
    return [job for job in jobs if job.attempt > 1]


def check_a3c(job, folder):
    """Its actors race, so no two runs are alike."""
    assert job.step >= job.total_steps, job.id
    assert [event.state for event in job.events()].count("succeeded") == 1
    assert job.state == "succeeded", job.error
    rlyard.load_policy(job.download_policy(folder, checkpoint="latest"))
    for series in job.metrics(max_points=100_000).series.values():
        assert series.steps == sorted(set(series.steps)), job.id


def check_evaluations(client, evaluation_ids):
    """Each must equal one that is played now, with no faults. Returns the interrupted ones."""
    found = list(client.evaluations())
    assert sorted(each.id for each in found) == sorted(evaluation_ids)
    for each in found:
        played = client.evaluation(each.id)
        again = client.evaluate(played.spec).wait()
        assert (played.state, played.failures) == ("succeeded", []), played.id
        assert (played.results, played.differences) == (again.results, again.differences)
    return [each for each in found if each.attempt > 1]


def run_under_faults(cluster, mischief, count, rng, folder):
    """Returns the ids of the jobs, and of the evaluations that the backup holds."""
    client, faults, upcoming = mischief.api.client(), Counter(), []
    for name, settings in PROJECTS.items():
        client.projects.set(name, **settings)
    job_ids = [client.submit(job_spec(index)).id for index in range(count)]
    evaluations, backed_up, deadline = {}, None, time.monotonic() + 120 + 15 * count
    while left := unfinished(client):
        assert time.monotonic() < deadline, f"{left} jobs never finished"
        evaluate_more(client, evaluations)
        if backed_up is None and left <= (1 - BACKUP_AT) * count:
            print(f"{left:>4} left: back up", flush=True)
            rlyard_command(cluster, "backup", folder / "backup")
            backed_up = list(evaluations.values())
        time.sleep(rng.uniform(1, 6))
        upcoming = upcoming or rng.sample(FAULTS, len(FAULTS))  # So that each kind comes.
        faults[fault := upcoming.pop()] += 1
        print(f"{left:>4} left: {fault.replace('_', ' ')}", flush=True)
        getattr(mischief, fault)()

    assert backed_up is not None, "The jobs ended before a backup was taken. Ask for more."
    jobs = check_jobs(client, job_ids, folder)
    played = check_evaluations(client, evaluations.values())
    rlyard_command(cluster, "verify")
    wait_for(lambda: not any(worker.family() for worker in mischief.retired))
    wait_for(lambda: not any(worker.busy_processes() for worker in mischief.workers))
    print(
        f"{count:,} jobs and {len(evaluations)} evaluations under {faults.total()} faults, which "
        f"interrupted {len(jobs)} and {len(played)}: {dict(faults)}"
    )
    return job_ids, backed_up


def finish_elsewhere(job_ids, evaluation_ids, folder):
    with Cluster(folder / "elsewhere", {}, LEASE_SECONDS) as cluster:
        rlyard_command(cluster, "restore", folder / "backup")
        rlyard_command(cluster, "verify")
        client = cluster.api().client()
        left = unfinished(client)
        cluster.worker("--slots", 2)
        wait_for(lambda: not unfinished(client), 120 + 15 * left)
        check_jobs(client, job_ids, folder)
        check_evaluations(client, evaluation_ids)
    print(f"The backup held {left} unfinished, which were finished on SQLite and a folder.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # The unbroken runs are too short to learn, and would say so.
    rng, began = random.Random(arguments.seed), time.monotonic()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Postgres() as postgres, Redis() as redis, Seaweed() as s3:
            variables = {
                "RLYARD_DATABASE_URL": postgres.new_database(),
                "RLYARD_BROKER_URL": redis.new_database(),
                "RLYARD_STORAGE_URL": "s3://rlyard",
                **s3.variables(),
            }
            with Cluster(folder / "home", variables, LEASE_SECONDS) as cluster:
                mischief = Mischief(cluster, postgres, redis, s3, rng)
                ids = run_under_faults(cluster, mischief, arguments.jobs, rng, folder)
        finish_elsewhere(*ids, folder)

    print(
        "In both places each succeeded exactly once, and but for A3C's with the results of an "
        f"unbroken run. No process was left. This took {time.monotonic() - began:.0f} s."
    )


if __name__ == "__main__":
    main()
