"""Simulators that wait, start slowly, come as a batch or break. See docs/benchmarks.md.

python benchmarks/real_simulators.py [--only NAME...]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median, stdev

import rlyard
from local_service import local_service, training_span
from overhead import memory_after
from rlyard_core import load_policy
from scoring import FIRST_SEED, print_head, print_row, spread
from simulator_envs import Faulty
from speed import CORES, RATES
from workloads import LEAST_SECONDS, PPO_PENDULUM, Spec

ROUNDS, SEEDS = 3, 5
UNSCORED = {"evaluation": {"enabled": False}}


class Bench:
    def __init__(self, client: rlyard.Client, code: Path) -> None:
        self._client, self._code = client, code

    def waiting(self) -> bool:
        def rate(copies: int) -> float:
            algorithm = {"name": "ppo", "rollout_steps": 128, "batch_size": 128}
            env = {"entry_point": "simulator_envs:Waiting", "num_envs": copies}
            return self._rate({"algorithm": algorithm, "env": env, **UNSCORED})

        rounds = [(rate(1), rate(16)) for _ in range(ROUNDS)]
        one, many = map(median, zip(*rounds, strict=True))
        result = f"{many:,.0f} steps/s against {one:,.1f}: {many / one:.1f}x"
        return _report("16 copies that wait 20 ms, against one", result, "10x", many >= 10 * one)

    def starting(self) -> bool:
        def seconds() -> float:
            """The job's clock starts with its first training step."""
            began = time.time()
            job = self._submit({"env": {"entry_point": "simulator_envs:SlowToStart"}})
            while not (clock := job.metrics().series.get("time/elapsed_seconds")):
                assert not job.refresh().finished_at, job.error
                time.sleep(0.5)
            job.cancel().wait(check=False)
            return clock.times[0] - clock.values[0] - began

        found = median(seconds() for _ in range(ROUNDS))
        title = "Submit to first step, copies that take 5 s to start"
        return _report(title, f"{found:.1f} s", "12 s", found <= 12)

    def batch(self) -> bool:
        """The same rollout in many small minibatches, as our preset has it, and in four large."""
        verdicts = []
        for size in (512, 4096):
            spec, ours, theirs = _on_pendulums(size), [], []
            for seed in range(ROUNDS):
                os.sched_setaffinity(0, CORES[-1:])
                with local_service(slots=1) as client:
                    ours.append(Bench(client, self._code)._rate(spec | {"seed": seed}))
                theirs.append(RATES["SB3"](spec | {"seed": seed}))
                os.sched_setaffinity(0, CORES)
            ratio = median(ours) / median(theirs)
            result = f"{median(ours):,.0f} steps/s against {median(theirs):,.0f}: {ratio:.2f}x"
            title = f"PPO on a batch of 1,024, minibatches of {size:,}, against SB3"
            verdicts.append(_report(title, result, "3x", ratio >= 3))
        return all(verdicts)

    def memory(self) -> bool:
        job = self._submit(_on_pendulums(512) | {"total_steps": 10**9})
        before, after = memory_after(job, (500_000, 5_000_000))
        result = f"{before:,.0f} MiB, then {after:,.0f}"
        return _report("Its memory over 10x the steps", result, "flat", after < 1.01 * before)

    def faults(self) -> bool:
        """Both are scored on a sound pendulum. Ours may be a deviation of the clean ones below."""

        def run(seed: int, **settings) -> tuple[float, float]:
            env = {"entry_point": "simulator_envs:Faulty", "max_episode_steps": 200, **settings}
            job = self._submit({"env": env, "total_steps": 200_000, "seed": seed}).wait()
            file = job.download_policy(self._code.with_name("policy.safetensors"))
            policy = load_policy(file, env_factory=lambda every=None: Faulty())
            restarts = job.metrics().series.get("env/restarts")
            return mean(policy.evaluate(100, seed=0)), restarts.last[-1] if restarts else 0

        guards = {"kwargs": {"every": 1000}, "max_restarts": 10_000, "step_timeout_seconds": 0.25}
        seeds = range(FIRST_SEED, FIRST_SEED + SEEDS)
        clean = [run(seed)[0] for seed in seeds]
        faulty, restarts = zip(*(run(seed, **guards) for seed in seeds), strict=True)
        result = f"{spread(faulty)}, with {mean(restarts):.0f} restarts a run"
        is_met = mean(faulty) >= mean(clean) - stdev(clean)
        return _report("Pendulum, a fault in 1,000 steps", result, spread(clean), is_met)

    def _submit(self, spec: Spec) -> rlyard.Job:
        return self._client.submit(spec, code=self._code)

    def _rate(self, spec: Spec) -> float:
        job = self._submit(spec | {"total_steps": 10**9, "stop": {"seconds": LEAST_SECONDS}}).wait()
        return job.step / training_span(job)


def _on_pendulums(minibatch: int) -> Spec:
    shape = {"rollout_steps": 16, "epochs": 5, "batch_size": minibatch}
    env = PPO_PENDULUM["env"] | {"id": None, "num_envs": 1024, "kwargs": {"size": 1024}}
    return PPO_PENDULUM | {
        "algorithm": PPO_PENDULUM["algorithm"] | shape,
        "env": env | {"entry_point": "simulator_envs:Pendulums"},
        **UNSCORED,
    }


def _report(title: str, result: str, target: str, is_met: bool) -> bool:
    print_row(title, result, f"{target}: {'met' if is_met else 'MISSED'}")
    return is_met


def main() -> None:
    names = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().only
    print_head("Work", "Result", "Target")
    with local_service(slots=1) as client, tempfile.TemporaryDirectory() as folder:
        (code := Path(folder, "code")).mkdir()
        shutil.copy(Path(__file__).with_name("simulator_envs.py"), code)
        client.submit(env="CartPole-v1", total_steps=1).wait()  # The worker becomes idle.
        met = [getattr(Bench(client, code), name)() for name in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
