"""An evaluation of a Pendulum policy, through the service, beside SB3's `evaluate_policy`.

python benchmarks/evaluation.py [EPISODES]

Ours is timed from the request to the result. SB3's time leaves out its imports and its setting up.
Both networks are two layers of 64 with tanh, and every episode has 200 steps whatever the weights.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import rlyard
from local_service import local_service

ENV, HIDDEN = "Pendulum-v1", [64, 64]
EPISODES, VECTOR_COPIES = 500, 64
LEAST_RATIO, MOST_GROWTH = 5, 0.05


def seconds_of_peer(episodes: int, copies: int) -> float:
    env = make_vec_env(ENV, copies, seed=0)
    model = PPO("MlpPolicy", env, policy_kwargs={"net_arch": HIDDEN}, device="cpu")
    began = time.perf_counter()
    evaluate_policy(model, env, n_eval_episodes=episodes)
    return time.perf_counter() - began


def seconds_of_ours(client: rlyard.Client, job: rlyard.Job, episodes: int) -> float:
    began = time.perf_counter()
    evaluation = client.evaluate(policies={"p": {"job": job.id}}, episodes=episodes).wait()
    taken = time.perf_counter() - began
    assert evaluation.results[0].episodes == episodes
    return taken


def resident_mib() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def peak_mib(client: rlyard.Client, job: rlyard.Job, episodes: int) -> float:
    """Of all the service's processes together."""
    with ThreadPoolExecutor(1) as pool:
        playing, peak = pool.submit(seconds_of_ours, client, job, episodes), 0.0
        while not wait([playing], timeout=0.1).done:
            peak = max(peak, resident_mib())
        playing.result()
    return peak


def main() -> None:
    episodes = int(sys.argv[1]) if sys.argv[1:] else EPISODES
    torch.set_num_threads(1)  # As an evaluation has one CPU.
    with local_service(slots=1) as client:
        network = {"hidden": HIDDEN, "activation": "tanh"}
        job = client.submit(algorithm="ppo", env=ENV, network=network, total_steps=2000).wait()
        plain, vectorised = (seconds_of_peer(episodes, copies) for copies in (1, VECTOR_COPIES))
        ours = seconds_of_ours(client, job, episodes)
        small, large = (peak_mib(client, job, count) for count in (episodes, 10 * episodes))

    print(f"| {episodes:,} episodes | Result | Target |\n|---|---|---|")
    print(f"| An evaluation, from request to result | {ours:.1f} s | |")
    print(f"| SB3, one environment | {plain:.1f} s, {plain / ours:.1f}x | {LEAST_RATIO}x |")
    print(f"| SB3, {VECTOR_COPIES} environments | {vectorised:.1f} s, {vectorised / ours:.1f}x | |")
    print(f"| Peak memory, then with 10x the episodes | {small:,.0f} MiB, {large:,.0f} | flat |")
    sys.exit(plain / ours < LEAST_RATIO or large > (1 + MOST_GROWTH) * small)


if __name__ == "__main__":
    main()
