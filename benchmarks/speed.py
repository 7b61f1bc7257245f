"""The speed of rlyard, through its service, beside Stable-Baselines3. See docs/benchmarks.md."""

import argparse
import json
import os
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import rlyard
from local_service import local_service


class Work(NamedTuple):
    title: str
    target: float
    spec: dict[str, Any]


class Timing(NamedTuple):
    steps_per_second: float
    start_up_seconds: float


PLAIN = {"normalize_observations": False, "normalize_rewards": False}

WORK = {
    "a2c": Work(
        "A2C, CartPole-v1, 8 envs x 5 steps",
        5.0,
        {
            "algorithm": {
                "name": "a2c",
                "learning_rate": 7e-4,
                "gamma": 0.99,
                "optimizer": "rmsprop",
                "max_grad_norm": 0.5,
                "rollout_steps": 5,
                "gae_lambda": 1.0,
                "entropy_coef": 0.0,
                "value_coef": 0.5,
                "normalize_advantage": False,
                "normalize_returns": False,
            },
            "env": {"id": "CartPole-v1", "num_envs": 8, **PLAIN},
            "network": {"hidden": [64, 64], "activation": "tanh"},
            "total_steps": 200_000,
        },
    ),
    "sac": Work(
        "SAC, HalfCheetah-v5, 256x256, batch 256",
        1.7,
        {
            "algorithm": {
                "name": "sac",
                "learning_rate": 3e-4,
                "gamma": 0.99,
                "optimizer": "adam",
                "batch_size": 256,
                "buffer_size": 1_000_000,
                "learning_starts": 100,
                "train_every": 1,
                "gradient_steps": 1,
                "tau": 0.005,
                "alpha": "auto",
                "n_step": 1,
            },
            "env": {"id": "HalfCheetah-v5", "num_envs": 1, **PLAIN},
            "network": {"hidden": [256, 256], "activation": "relu"},
            "total_steps": 3_000,
        },
    ),
}


def time_rlyard(spec: dict[str, Any]) -> Timing:
    """From the first training step until the job's row says that it has succeeded."""
    with local_service(slots=1) as client:
        least_evaluation = {"every_steps": spec["total_steps"], "episodes": 1}
        job = client.submit(spec, evaluation=least_evaluation).wait()
        clock = job.metrics("time/elapsed_seconds").series["time/elapsed_seconds"]
    began = clock.times[0] - clock.values[0]
    assert job.finished_at is not None
    seconds = job.finished_at.timestamp() - began
    return Timing(job.step / seconds, began - job.created_at.timestamp())


def time_peer(spec: dict[str, Any]) -> Timing:
    """`learn()` alone: no evaluation, no log and no checkpoint."""
    launched = time.time()
    peer = [sys.executable, Path(__file__).with_name("sb3_peer.py"), json.dumps(spec)]
    finished = subprocess.run(peer, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    run = json.loads(finished.stdout.strip().splitlines()[-1])
    return Timing(run["steps"] / (run["ended"] - run["began"]), run["began"] - launched)


def compare(work: Work, rounds: int) -> bool:
    print(f"\n{work.title}, {work.spec['total_steps']:,} steps", flush=True)
    timings: dict[str, list[Timing]] = {"rlyard": [], "Stable-Baselines3": []}
    for seed in range(rounds):
        order = list(zip(timings.values(), (time_rlyard, time_peer), strict=True))
        for runs, measure in reversed(order) if seed % 2 else order:
            runs.append(measure(work.spec | {"seed": seed}))

    medians = []
    for name, runs in timings.items():
        speeds, start_ups = zip(*runs, strict=True)
        medians.append(median(speeds))
        print(
            f"  {name:<18} {median(speeds):>9,.1f} steps/s ({min(speeds):,.1f} to "
            f"{max(speeds):,.1f}), start-up {median(start_ups):.1f} s"
        )
    ratio = medians[0] / medians[1]
    verdict = "met" if ratio >= work.target else "MISSED"
    print(f"  {'ratio':<18} {ratio:>9.2f}x, target {work.target}x: {verdict}", flush=True)
    return ratio >= work.target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=WORK)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not hasattr(os, "sched_setaffinity"):
        sys.exit("This benchmark pins processes to a core, which takes Linux.")
    # Inherited by the API, the worker, the job and the peer.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    print(
        f"One core, median of {arguments.rounds} alternating runs. rlyard {rlyard.__version__}, "
        f"Stable-Baselines3 {version('stable-baselines3')}, torch {version('torch')}."
    )
    chosen = [WORK[arguments.only]] if arguments.only else WORK.values()
    met = [compare(work, arguments.rounds) for work in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
