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
    LEAST_SECONDS,
    PPO_PENDULUM,
    SAC_CHEETAH,
    SAC_PENDULUM,
    SAC_SMALL,
    Spec,
    a3c,
    learning_steps,
    with_cpus,
)

CORES = sorted(getattr(os, "sched_getaffinity", lambda _: ())(0))


def printed_by(script: str, *arguments: str | int):
    command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    return json.loads(finished.stdout.splitlines()[-1])


def run_script(script: str, name: str, spec: Spec) -> tuple[int, float]:
    return printed_by(script, name, json.dumps(spec))


def run_in_service(spec: Spec) -> tuple[int, float]:
    with local_service(slots=1) as client:
        job = client.submit(spec).wait()
        return learning_steps(spec, job.step), training_span(job)


def rate_of(run: Callable[[Spec], tuple[int, float]], spec: Spec) -> float:
    """A run that was too short for this machine is made again, with more steps."""
    steps, seconds = run(spec)
    if seconds >= LEAST_SECONDS:
        return steps / seconds
    more = math.ceil(spec["total_steps"] * 1.15 * LEAST_SECONDS / seconds)
    return rate_of(run, spec | {"total_steps": more})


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


RATES = {
    "rlyard": partial(rate_of, run_in_service),
    "bare trainer": partial(rate_of, partial(run_script, "bare.py", "trainer")),
    "SB3": partial(rate_of, partial(run_script, "peer.py", "stable_baselines3")),
    "SBX": partial(rate_of, partial(run_script, "peer.py", "sbx")),
    "envs": partial(rate_of, partial(run_script, "bare.py", "envs")),
    "products": partial(rate_of, partial(run_script, "bare.py", "products")),
}


class Contest(NamedTuple):
    title: str
    runners: dict[str, tuple[Callable[[Spec], float], Spec]]
    targets: dict[tuple[str, str], float]  # The least ratio of one runner's figure to another's.
    unit: str = "steps/s"
    rounds: int = 3


def runners(spec: Spec, *names: str) -> dict:
    return {name: (RATES[name], spec) for name in ("rlyard", "bare trainer", *names)}


def renamed(spec: Spec, suffix: str, *names: str) -> dict:
    return {f"{name} {suffix}": (RATES[name], spec) for name in names}


SERVICE = {("rlyard", "bare trainer"): 0.95}
SAC_ON_TWO = with_cpus(SAC_CHEETAH, 2) | {"total_steps": 5_100}

CONTESTS = {
    "a2c-cartpole": Contest(
        "A2C, CartPole-v1, 8 envs x 5 steps",
        runners(A2C_CARTPOLE, "SB3", "envs"),
        {("rlyard", "SB3"): 10, **SERVICE},
    ),
    "a2c-cheetah": Contest(
        "A2C, HalfCheetah-v5, 8 envs x 5 steps",
        runners(A2C_CHEETAH, "SB3", "envs"),
        {("rlyard", "SB3"): 2.2, ("rlyard", "envs"): 0.8, **SERVICE},
    ),
    "a2c-pong": Contest(
        "A2C, Pong, 16 envs x 5 steps, Nature CNN",
        runners(A2C_PONG, "SB3", "envs"),
        {("rlyard", "SB3"): 1.7, **SERVICE},
    ),
    "a3c": Contest(
        "A3C, CartPole-v1, a core for each actor",
        runners(a3c(2)) | renamed(a3c(1), "with 1", "rlyard"),
        {("rlyard", "rlyard with 1"): 1.8, **SERVICE},
    ),
    "ppo-pendulum": Contest(
        "PPO, Pendulum-v1, 1 env x 2,048 steps, 10 epochs, batch 64",
        runners(PPO_PENDULUM, "SB3", "SBX", "envs"),
        {("rlyard", "SB3"): 20, ("rlyard", "SBX"): 2, **SERVICE},
    ),
    "sac-small": Contest(
        "SAC, Pendulum-v1, 64 x 64, batch 128",
        runners(SAC_SMALL, "SB3", "SBX", "products"),
        {("rlyard", "SB3"): 15, ("rlyard", "SBX"): 3, **SERVICE},
    ),
    "sac-cheetah": Contest(
        "SAC, HalfCheetah-v5, 256 x 256, batch 256",
        runners(SAC_CHEETAH, "SB3", "SBX", "products")
        | renamed(SAC_ON_TWO, "on 2", "rlyard", "SB3", "SBX", "products"),
        {
            ("rlyard", "SB3"): 2.6,
            ("rlyard", "SBX"): 1.5,
            ("rlyard on 2", "SB3 on 2"): 1,
            ("rlyard on 2", "SBX on 2"): 1,
            ("rlyard on 2", "rlyard"): 1.5,
            **SERVICE,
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
