"""What jobs score through the service, beside Stable-Baselines3. See docs/benchmarks.md."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

import numpy as np

import rlyard
from default_peer import FRESH_SEED
from defaults import TABLES
from local_service import local_service
from rlyard_schemas.cpus import usable_cpus
from rlyard_schemas.spec.validation import read_spec
from scoring import FIRST_SEED, fresh_policy, print_head, print_row, spread
from zoo_peer import ZOO, peer_result, ppo_settings

SPREAD = "mpe2.simple_spread_v4:parallel_env"
TUNED = Path(__file__).parents[1] / "examples" / "tuned"


class Row(NamedTuple):
    algorithm: str
    env: str
    steps: int
    seeds: int
    target: float | str  # Or whom to beat: `peer` or `random`.
    episodes: int = 100
    as_the_peer: bool = False  # Take the peer's settings, and compare with its spread in mind.
    tuned: str | None = None  # A file in examples/tuned, to take the settings from.


ROWS = {
    "a2c-cartpole": Row("a2c", "CartPole-v1", 200_000, 5, 475),
    "a3c-cartpole": Row("a3c", "CartPole-v1", 200_000, 5, 475),
    "sac-pendulum": Row("sac", "Pendulum-v1", 20_000, 5, -200),
    "a2c-acrobot": Row("a2c", "Acrobot-v1", 500_000, 3, -90),
    "a3c-acrobot": Row("a3c", "Acrobot-v1", 500_000, 3, -90),
    "a2c-lander": Row("a2c", "LunarLander-v3", 500_000, 3, 155, tuned="a2c-lunar-lander"),
    "a2c-cheetah": Row("a2c", "HalfCheetah-v5", 1_000_000, 3, 3000, 20, tuned="a2c-half-cheetah"),
    "a2c-hopper": Row("a2c", "Hopper-v5", 1_000_000, 3, 730, episodes=20),
    "sac-car": Row("sac", "MountainCarContinuous-v0", 50_000, 3, 90),
    "sac-cartpole": Row("sac", "CartPole-v1", 100_000, 3, 475),
    "a2c-spread": Row("a2c", SPREAD, 500_000, 3, "random", tuned="a2c-simple-spread"),
    "sac-cheetah": Row("sac", "HalfCheetah-v5", 100_000, 2, "peer", episodes=20),
    "a2c-breakout": Row("a2c", "BreakoutNoFrameskip-v4", 1_000_000, 1, 10, episodes=20),
    "ppo-lander": Row("ppo", "LunarLander-v3", 1_000_000, 3, 200),
    "ppo-hopper": Row("ppo", "Hopper-v5", 1_000_000, 3, 2410, episodes=20),
    "ppo-zoo-cartpole": Row("ppo", "CartPole-v1", 100_000, 3, "peer", as_the_peer=True),
    "ppo-zoo-lander": Row("ppo", "LunarLander-v3", 1_000_000, 3, "peer", as_the_peer=True),
    "ppo-zoo-pendulum": Row("ppo", "Pendulum-v1", 100_000, 3, "peer", as_the_peer=True),
    "ppo-zoo-hopper": Row("ppo", "Hopper-v5", 1_000_000, 3, "peer", 20, as_the_peer=True),
}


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


def measure(client: rlyard.Client, row: Row, peer_seeds: int, with_auto: bool) -> bool:
    settings = {"algorithm": row.algorithm, "env": row.env, "total_steps": row.steps}
    settings |= ppo_settings(row.env) if row.as_the_peer else {}
    if row.tuned:
        settings |= read_spec((TUNED / f"{row.tuned}.yaml").read_text()).as_submitted()
    if with_auto:
        settings = {"env": row.env, "total_steps": row.steps}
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
    if row.as_the_peer and not with_auto:  # Last policy against last policy.
        deviation = max(stdev(last), stdev(peer["score"] for peer in peers))
        is_met = mean(last) >= target - deviation
    cells = [
        f"{jobs[0].resolved['algorithm']['name'].upper()}, {row.env.partition(':')[0]}"
        + (", the peer's settings" if row.as_the_peer and not with_auto else ""),
        f"{row.steps:,}",
        f"{label}{target:,.0f}",
        spread(best) + ("" if is_met else " (missed)"),
        f"{sum(score >= target for score in best)}/{row.seeds}",
        spread(last),
        f"{mean(seconds):,.0f}",
        f"{spread([peer['score'] for peer in peers])} ({len(peers)})" if peers else "",
        f"{mean(peer['seconds'] for peer in peers):,.0f}" if peers else "",
    ]
    print_row(*cells)
    return is_met


def main() -> None:
    parser, names = argparse.ArgumentParser(description=__doc__), [*TABLES, *ROWS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW")
    parser.add_argument(
        "--peer-seeds", type=int, default=3, help="At most. 0 leaves out the zoo's."
    )
    parser.add_argument("--auto", action="store_true", help="Give the rows no algorithm.")
    arguments = parser.parse_args()
    rows = [ROWS[name] for name in arguments.only if name in ROWS]
    with local_service(slots=usable_cpus()) as client:
        met = [TABLES[n](client, arguments.peer_seeds) for n in arguments.only if n in TABLES]
        if rows:
            ours = "Best policy", "Seeds that reach it", "Last policy", "Seconds"
            print_head("Run", "Steps", "Target", *ours, "Peer (seeds)", "Its seconds")
        met += [measure(client, row, arguments.peer_seeds, arguments.auto) for row in rows]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
