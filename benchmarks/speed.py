"""The speed of rlyard, through its service, beside its peers and limits. See docs/benchmarks.md."""

import argparse
import json
import math
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple

from local_service import local_service, training_span
from workloads import (
    A2C_CARTPOLE,
    A2C_CHEETAH,
    A2C_PONG,
    SAC_CHEETAH,
    SAC_PENDULUM,
    Spec,
    a3c,
    with_cpus,
)

CORES = sorted(getattr(os, "sched_getaffinity", lambda _: ())(0))


def printed_by(script: str, *arguments: str | int):
    command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    return json.loads(finished.stdout.splitlines()[-1])


def rate_of(script: str, name: str, spec: Spec) -> float:
    steps, seconds = printed_by(script, name, json.dumps(spec))
    return steps / seconds


def service_rate(spec: Spec) -> float:
    with local_service(slots=1) as client:
        job = client.submit(spec).wait()
        return job.step / training_span(job)


def seconds_to_learn(spec: Spec) -> float:
    """With its evaluations, which the peer's time leaves out."""
    with local_service(slots=1) as client:
        job = client.submit(spec).wait()
        has_learned = job.summary.last_eval_return >= spec["stop"]["eval_return"]
        return training_span(job) if has_learned else math.inf


def peer_seconds_to_learn(spec: Spec) -> float:
    goal = spec["stop"]["eval_return"]
    run = spec["algorithm"], spec["env"], spec["total_steps"], spec["seed"], 10, goal
    result = printed_by("zoo_peer.py", *run)
    return result["seconds"] if result["score"] >= goal else math.inf


SB3_RATE, SBX_RATE = (partial(rate_of, "peer.py", name) for name in ("stable_baselines3", "sbx"))
TRAINER_RATE, ENVS_RATE, PRODUCTS_RATE = (
    partial(rate_of, "bare.py", name) for name in ("trainer", "envs", "products")
)


class Contest(NamedTuple):
    title: str
    runners: dict[str, tuple[Callable[[Spec], float], Spec]]
    targets: dict[tuple[str, str], float]  # The least ratio of one runner's figure to another's.
    unit: str = "steps/s"
    rounds: int = 3


def a2c_runners(spec: Spec) -> dict:
    return {"rlyard": (service_rate, spec), "SB3": (SB3_RATE, spec), "envs": (ENVS_RATE, spec)}


def sac_runners(cpus: int, suffix: str = "") -> dict:
    rates = {"rlyard": service_rate, "SB3": SB3_RATE, "SBX": SBX_RATE, "products": PRODUCTS_RATE}
    return {name + suffix: (rate, with_cpus(SAC_CHEETAH, cpus)) for name, rate in rates.items()}


CONTESTS = {
    "a2c-cartpole": Contest(
        "A2C, CartPole-v1, 8 envs x 5 steps",
        a2c_runners(A2C_CARTPOLE) | {"bare trainer": (TRAINER_RATE, A2C_CARTPOLE)},
        {("rlyard", "SB3"): 8, ("rlyard", "bare trainer"): 0.97},
    ),
    "a2c-cheetah": Contest(
        "A2C, HalfCheetah-v5, 8 envs x 5 steps",
        a2c_runners(A2C_CHEETAH),
        {("rlyard", "SB3"): 2.2, ("rlyard", "envs"): 0.8},
    ),
    "a2c-pong": Contest(
        "A2C, Pong, 16 envs x 5 steps, Nature CNN", a2c_runners(A2C_PONG), {("rlyard", "SB3"): 1.7}
    ),
    "a3c": Contest(
        "A3C, CartPole-v1, a core for each actor",
        {"1 actor": (service_rate, a3c(1)), "2 actors": (service_rate, a3c(2))},
        {("2 actors", "1 actor"): 1.8},
    ),
    "sac-cheetah": Contest(
        "SAC, HalfCheetah-v5, 256 x 256, batch 256",
        {"bare trainer": (TRAINER_RATE, SAC_CHEETAH), **sac_runners(1), **sac_runners(2, " on 2")},
        {
            ("rlyard", "SB3"): 2.3,
            ("rlyard", "SBX"): 1.4,
            ("rlyard", "bare trainer"): 0.97,
            ("rlyard on 2", "SB3 on 2"): 1,
            ("rlyard on 2", "SBX on 2"): 1,
            ("rlyard on 2", "rlyard"): 1.5,
        },
    ),
    "sac-pendulum": Contest(
        "SAC, Pendulum-v1, until -200: rlyard's defaults and the zoo's settings",
        {"rlyard": (seconds_to_learn, SAC_PENDULUM), "SB3": (peer_seconds_to_learn, SAC_PENDULUM)},
        {("SB3", "rlyard"): 10},
        unit="s",
        rounds=5,
    ),
}


def hold(contest: Contest, rounds: int) -> bool:
    print(f"\n{contest.title}. Median of {rounds} runs:", flush=True)
    figures: dict[str, list[float]] = {name: [] for name in contest.runners}
    for seed in range(rounds):
        for name in reversed(figures) if seed % 2 else figures:
            measure, spec = contest.runners[name]
            # Inherited by the API, the worker, the job and the peer.
            os.sched_setaffinity(0, CORES[-spec["resources"]["cpus"] :])
            figures[name].append(measure(spec | {"seed": seed}))

    for name, runs in figures.items():
        spread = f"{min(runs):,.1f} to {max(runs):,.1f}"
        print(f"  {name:<28} {median(runs):>9,.1f} {contest.unit} ({spread})")
    verdicts = []
    for (first, second), target in contest.targets.items():
        ratio = median(figures[first]) / median(figures[second])
        verdicts.append(ratio >= target)
        verdict = "met" if verdicts[-1] else "MISSED"
        print(f"  {first + ' / ' + second:<28} {ratio:>9.2f}, target {target}: {verdict}")
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--rounds", type=int)
    arguments = parser.parse_args()
    if len(CORES) < 2:
        sys.exit("This benchmark pins processes to cores, which takes Linux and two of them.")
    packages = ("rlyard", "stable-baselines3", "sbx-rl", "torch", "jax")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    print("`envs` and `products` are limits: the environments, or the large products, alone.")
    chosen = [CONTESTS[name] for name in arguments.only]
    met = [hold(contest, arguments.rounds or contest.rounds) for contest in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
