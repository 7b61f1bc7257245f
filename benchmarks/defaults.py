"""What jobs score that name only an environment and a time. See docs/benchmarks.md."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

import default_peer
import rlyard
from rlyard_schemas.cpus import usable_cpus
from scoring import FIRST_SEED, fresh_policy, print_head, print_row, spread
from zoo_peer import peer_result

SECONDS, PEER_SECONDS, SEEDS = 20, 200, 3
LONG_SECONDS, LONG_TARGET = 1800, 9500


class Task(NamedTuple):
    env: str
    peers: str = "ppo sac"
    episodes: int = 100


TUNED = [
    Task("Pendulum-v1"),
    Task("Acrobot-v1", "ppo"),
    Task("LunarLander-v3", "ppo"),
    Task("Hopper-v5", episodes=20),
    Task("Taxi-v4", "ppo"),
    Task("battery:Battery-v0"),
]
UNTUNED = [
    Task("MountainCar-v0", "ppo"),
    Task("LunarLanderContinuous-v3"),
    Task("Reacher-v5"),
    Task("Swimmer-v5", episodes=20),
    Task("BipedalWalker-v3", episodes=20),
    Task("InvertedDoublePendulum-v5", episodes=20),
]
UNITS = {
    "Observations + 1e6, x 1e6": {"shift": 1e6, "scale": 1e6},
    "Observations + 1e6, x 1e-6": {"shift": 1e6, "scale": 1e-6},
    "Rewards x 1e6": {"pay": 1e6},
    "Rewards x 1e-6": {"pay": 1e-6},
}


def train(client: rlyard.Client, env: str | dict, seconds: int, seeds: int) -> list[rlyard.Job]:
    has_code = not isinstance(env, str) or ":" in env
    options = {"env": env, "stop": {"seconds": seconds}}
    options |= {"code": Path(__file__).parent} if has_code else {}
    jobs = [client.submit(**options, seed=FIRST_SEED + index) for index in range(seeds)]
    return [job.wait() for job in jobs]


def score(job: rlyard.Job, episodes: int) -> float:
    """Of the policy that `rlyard run` would save, from the very starts that the peer plays."""
    policy, total = fresh_policy(job, "best"), 0.0
    with closing(policy.make_env()) as env:
        for episode in range(episodes):
            observation, info = env.reset(seed=None if episode else default_peer.FRESH_SEED)
            is_over = False
            while not is_over:
                action, _ = policy.predict(observation, action_masks=info.get("action_mask"))
                observation, reward, terminated, truncated, info = env.step(action)
                total, is_over = total + float(reward), terminated or truncated
    return total / episodes


def peer_scores(task: Task, seeds: int) -> dict[str, list[float]]:
    def run(name: str, seed: int) -> float:
        given = name, task.env, PEER_SECONDS, seed, task.episodes
        return peer_result(*given, script=default_peer.__file__, label="default_")["score"]

    with ThreadPoolExecutor(usable_cpus()) as pool:
        return {n: list(pool.map(run, [n] * seeds, range(seeds))) for n in task.peers.split()}


def against_the_peer(client: rlyard.Client, peer_seeds: int) -> bool:
    print_head("Task", "Chose", "Steps", "Random", "rlyard", "SB3's PPO", "SB3's SAC")
    met = {}
    for task in TUNED + UNTUNED:
        jobs = train(client, task.env, SECONDS, SEEDS)
        ours, peers = (
            [score(job, task.episodes) for job in jobs],
            peer_scores(task, peer_seeds or 1),
        )
        met[task] = mean(ours) >= max(map(mean, peers.values()))
        print_row(
            task.env.rpartition(":")[2],
            ", ".join({job.resolved["algorithm"]["name"].upper() for job in jobs}),
            f"{mean(job.step for job in jobs):,.0f}",
            spread([mean(job.summary.random_return for job in jobs)]),
            spread(ours) + ("" if met[task] else ", **missed**"),
            *(spread(peers[name]) if name in peers else "" for name in ("ppo", "sac")),
        )
    untuned = sum(met[task] for task in UNTUNED)
    print(f"\nAs good or better on {sum(met.values())} of 12, and on {untuned} of the untuned 6.")
    return sum(met.values()) >= 10 and untuned >= 5


def in_other_units(client: rlyard.Client, peer_seeds: int) -> bool:
    """The target is a mean no lower than the plain one, less the larger of the two deviations."""

    def scores(env: str, units: dict[str, float]) -> list[float]:
        wrapped = {"id": env, "wrappers": [{"name": "units:OtherUnits", "kwargs": units}]}
        jobs = train(client, wrapped, SECONDS, SEEDS)
        return [score(job, 100) / units.get("pay", 1) for job in jobs]

    print_head("Task", "Plain", *UNITS)
    met = []
    for env in ("Pendulum-v1", "LunarLander-v3"):
        cells = [spread(plain := scores(env, {}))]
        for found in (scores(env, units) for units in UNITS.values()):
            met.append(mean(found) >= mean(plain) - max(stdev(plain), stdev(found)))
            cells.append(spread(found) + ("" if met[-1] else ", **missed**"))
        print_row(env, *cells)
    return all(met)


def for_half_an_hour(client: rlyard.Client, peer_seeds: int) -> bool:
    [job] = train(client, "HalfCheetah-v5", LONG_SECONDS, seeds=1)
    found, name = score(job, 20), job.resolved["algorithm"]["name"].upper()
    print_head("Task", "Chose", "Steps", "Target", "rlyard")
    verdict = "" if found >= LONG_TARGET else ", **missed**"
    print_row(
        "HalfCheetah-v5", name, f"{job.step:,}", f"{LONG_TARGET:,}", spread([found]) + verdict
    )
    return found >= LONG_TARGET


TABLES = {"defaults": against_the_peer, "units": in_other_units, "long": for_half_an_hour}
