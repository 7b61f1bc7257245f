"""A search from a poor A2C setting, with a worker killed half-way. See docs/studies.md."""

import argparse
import tempfile
import time
from pathlib import Path

from cluster import Cluster
from processes import wait_for

EXAMPLE = Path(__file__).parents[1] / "examples" / "studies" / "search.yaml"


def kill_a_busy_worker(cluster, client, workers):
    """Start another in its place. Returns whether its job was retried: it may be pruned first."""

    def busy():
        for each in client.workers():
            if each.job_ids and (pid := int(each.name.rpartition(":")[2])) in workers:
                return pid, client.job(each.job_ids[0])
        return None

    pid, job = wait_for(busy)
    workers.pop(pid).process.kill()
    add_worker(cluster, workers)
    return job.wait().retries > 0


def add_worker(cluster, workers):
    worker = cluster.worker("--slots", 1)
    workers[worker.process.pid] = worker


def describe(name, study):
    summary, scores = study.summary, ", ".join(f"{run.score:.0f}" for run in study.runs)
    low, high = summary.interval
    print(f"{name}: mean {summary.mean:.1f} (95%: {low:.1f} to {high:.1f}), from {scores}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="Keep the results here, for `rlyard serve`.")
    kept = parser.parse_args().home
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(kept or Path(folder, "home"), {}) as cluster,
    ):
        client, workers, kills = cluster.api().client(), {}, 1
        for _ in range(2):
            add_worker(cluster, workers)
        began, search = time.monotonic(), client.submit_study(EXAMPLE)
        progress = (each.progress for each in search.watch())
        next(each for each in progress if 2 * each.jobs_finished >= each.jobs_total)
        while not kill_a_busy_worker(cluster, client, workers):
            kills += 1
        search.wait()
        seconds, jobs = time.monotonic() - began, list(client.jobs(study=search.id))
        fresh = [run.seed for run in search.runs]
        poor = client.submit_study(name="poor", job=search.spec["job"], seeds=fresh).wait()
        comparison = search.compare(poor)

    trials = ", ".join(f"{n} {state}" for state, n in search.progress.trials.items() if n)
    print(f"{seconds:.0f} s for {len(jobs)} jobs. Trials: {trials}")
    print(f"Workers killed: {kills}. Jobs retried: {sum(job.retries for job in jobs)}")
    print(f"Winner: {search.best.params}, with {search.best.search_score:.1f} in the search")
    describe("Winner, on fresh seeds", search)
    describe("Poor setting, on the same", poor)
    probability, (low, high) = comparison.probability_of_improvement, comparison.interval
    print(f"Probability of improvement: {probability:.2f} (95%: {low:.2f} to {high:.2f})")
    assert len({job.name for job in jobs}) == len(jobs), "a job was made twice"
    assert any(job.retries for job in jobs), "the kill met no job"
    assert search.summary.interval[0] > 2 * poor.summary.interval[1], "it is not clearly better"


if __name__ == "__main__":
    main()
