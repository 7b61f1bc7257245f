"""What jobs score through the service, beside Stable-Baselines3. See docs/benchmarks.md."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from statistics import mean, stdev
from typing import NamedTuple

import numpy as np

import rlyard
from local_service import local_service
from rlyard_schemas.cpus import usable_cpus
from zoo_peer import ZOO, peer_result, ppo_settings

SPREAD = "mpe2.simple_spread_v4:parallel_env"
FIRST_SEED = 100  # The presets are tuned on lower ones.
FRESH_SEED = 10**6  # No job has it, so these episodes picked no checkpoint.


class Row(NamedTuple):
    algorithm: str
    env: str
    steps: int
    seeds: int
    target: float | str  # Or whom to beat: `peer` or `random`.
    episodes: int = 100
    as_the_peer: bool = False  # Take the peer's settings, and compare with its spread in mind.


ROWS = {
    "a2c-cartpole": Row("a2c", "CartPole-v1", 200_000, 5, 475),
    "a3c-cartpole": Row("a3c", "CartPole-v1", 200_000, 5, 475),
    "sac-pendulum": Row("sac", "Pendulum-v1", 20_000, 5, -200),
    "a2c-acrobot": Row("a2c", "Acrobot-v1", 500_000, 3, -90),
    "a3c-acrobot": Row("a3c", "Acrobot-v1", 500_000, 3, -90),
    "a2c-lander": Row("a2c", "LunarLander-v3", 500_000, 3, 155),
    "a2c-cheetah": Row("a2c", "HalfCheetah-v5", 1_000_000, 3, 3000, episodes=20),
    "a2c-hopper": Row("a2c", "Hopper-v5", 1_000_000, 3, 730, episodes=20),
    "sac-car": Row("sac", "MountainCarContinuous-v0", 50_000, 3, 90),
    "sac-cartpole": Row("sac", "CartPole-v1", 100_000, 3, 475),
    "a2c-spread": Row("a2c", SPREAD, 500_000, 3, "random"),
    "sac-cheetah": Row("sac", "HalfCheetah-v5", 100_000, 2, "peer", episodes=20),
    "a2c-breakout": Row("a2c", "BreakoutNoFrameskip-v4", 1_000_000, 1, 10, episodes=20),
    "ppo-lander": Row("ppo", "LunarLander-v3", 1_000_000, 3, 200),
    "ppo-hopper": Row("ppo", "Hopper-v5", 1_000_000, 3, 2410, episodes=20),
    "ppo-zoo-cartpole": Row("ppo", "CartPole-v1", 100_000, 3, "peer", as_the_peer=True),
    "ppo-zoo-lander": Row("ppo", "LunarLander-v3", 1_000_000, 3, "peer", as_the_peer=True),
    "ppo-zoo-pendulum": Row("ppo", "Pendulum-v1", 100_000, 3, "peer", as_the_peer=True),
    "ppo-zoo-hopper": Row("ppo", "Hopper-v5", 1_000_000, 3, "peer", 20, as_the_peer=True),
}


def fresh_policy(job: rlyard.Job, checkpoint: str):
    with tempfile.TemporaryDirectory() as folder:
        return rlyard.load_policy(job.download_policy(folder, checkpoint=checkpoint), code=True)


def fresh_score(job: rlyard.Job, checkpoint: str, episodes: int) -> float:
    return mean(fresh_policy(job, checkpoint).evaluate(episodes, seed=FRESH_SEED))


def random_score(job: rlyard.Job, episodes: int) -> float:
    """Of a PettingZoo environment, as a mean over its agents."""
    env, total = fresh_policy(job, "best").make_env(), 0.0
    for index, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(index)
    for seed in range(episodes):
        env.reset(seed=seed)
        while env.agents:
            rewards = env.step({agent: env.action_space(agent).sample() for agent in env.agents})[1]
            total += np.mean(list(rewards.values()))
    return total / episodes


def spread(values: list[float]) -> str:
    digits = 0 if abs(mean(values)) >= 100 else 1
    deviation = f" ± {stdev(values):,.{digits}f}" if len(values) > 1 else ""
    return f"{mean(values):,.{digits}f}{deviation}"


def measure(client: rlyard.Client, row: Row, peer_seeds: int) -> bool:
    settings = {"algorithm": row.algorithm, "env": row.env, "total_steps": row.steps}
    settings |= ppo_settings(row.env) if row.as_the_peer else {}
    jobs = [client.submit(settings, seed=FIRST_SEED + index) for index in range(row.seeds)]
    seconds = [job.wait().step / job.summary.steps_per_second for job in jobs]
    best, last = (
        [fresh_score(job, which, row.episodes) for job in jobs] for which in ("best", "latest")
    )
    count = row.seeds if row.target == "peer" else min(peer_seeds, row.seeds)
    seeds = range(count if (row.algorithm, row.env) in ZOO else 0)
    with ThreadPoolExecutor(usable_cpus()) as pool:
        peers = list(pool.map(lambda seed: peer_result(*row[:3], seed, row.episodes), seeds))

    target, label = row.target, ""
    if target == "peer":
        target, label = mean(peer["score"] for peer in peers), "the peer's "
    elif target == "random":
        target, label = random_score(jobs[0], row.episodes), "random, "
    is_met = mean(best) >= target
    if row.as_the_peer:  # Last policy against last policy.
        deviation = max(stdev(last), stdev(peer["score"] for peer in peers))
        is_met = mean(last) >= target - deviation
    cells = [
        f"{row.algorithm.upper()}, {row.env.partition(':')[0]}"
        + (", the peer's settings" if row.as_the_peer else ""),
        f"{row.steps:,}",
        f"{label}{target:,.0f}",
        spread(best) + ("" if is_met else " (missed)"),
        f"{sum(score >= target for score in best)}/{row.seeds}",
        spread(last),
        f"{mean(seconds):,.0f}",
        f"{spread([peer['score'] for peer in peers])} ({len(peers)})" if peers else "",
        f"{mean(peer['seconds'] for peer in peers):,.0f}" if peers else "",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW")
    parser.add_argument("--peer-seeds", type=int, default=5, help="At most. 0 leaves it out.")
    arguments = parser.parse_args()
    ours = "Best policy | Seeds that reach it | Last policy | Seconds"
    print(f"| Run | Steps | Target | {ours} | Peer (seeds) | Its seconds |")
    print("|---" * 9 + "|")
    with local_service(slots=usable_cpus()) as client:
        met = [measure(client, ROWS[name], arguments.peer_seeds) for name in arguments.only]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
