"""Whether `algorithm` and `env` alone learn, through the service. See docs/benchmarks.md."""

import sys
import tempfile
from statistics import mean

import rlyard
from local_service import local_service

RUNS = [("a2c", "CartPole-v1", 475), ("a3c", "CartPole-v1", 475), ("sac", "Pendulum-v1", -200)]
SEEDS = range(5)
SEEDS_NEEDED = 4
FRESH_EPISODES = 100


def fresh_score(job: rlyard.Job) -> float:
    """Of the best policy, on other episodes than the ones that picked it."""
    with tempfile.TemporaryDirectory() as folder:
        policy = rlyard.load_policy(job.download_policy(folder))
    returns = []
    with policy.make_env() as env:
        for episode in range(FRESH_EPISODES):
            observation, _ = env.reset(seed=episode)
            total, over = 0.0, False
            while not over:
                observation, reward, terminated, truncated, _ = env.step(
                    policy.predict(observation)[0]
                )
                total, over = total + float(reward), terminated or truncated
            returns.append(total)
    return mean(returns)


def main() -> None:
    met = []
    print("| Run | Steps | Target | Score of each seed | Seeds that reach it |")
    print("|---|---|---|---|---|")
    with local_service(slots=2) as client:
        for algorithm, env, target in RUNS:
            jobs = [client.submit(algorithm=algorithm, env=env, seed=s) for s in SEEDS]
            scores = [fresh_score(job.wait()) for job in jobs]
            reached = sum(score >= target for score in scores)
            listed = ", ".join(f"{score:.0f}" for score in scores)
            print(
                f"| {algorithm.upper()}, {env} | {jobs[0].total_steps:,} | {target} | {listed} "
                f"| {reached} of {len(SEEDS)} |",
                flush=True,
            )
            met.append(reached >= SEEDS_NEEDED)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
