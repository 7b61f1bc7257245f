"""The speed of the trainers on a GPU, and jobs on it through the service. It needs no network."""

import argparse
import os
import signal
import sys
import time

import psutil

import rlyard
from local_service import local_service
from rlyard_core import Observer, Trainer
from workloads import SAC_CHEETAH

TARGET = 1500  # Steps a second of SAC on HalfCheetah, on an H100.
PIXELS = {"algorithm": "a2c", "env": {"id": "ALE/Pong-v5", "num_envs": 8}}
PPO_PIXELS = PIXELS | {"algorithm": "ppo"}
BRIEF_EVALUATION = {"every_steps": 10**9, "episodes": 1, "max_episode_steps": 100}


class Stopwatch(Observer):
    """Stops the run some seconds after its warm-up."""

    def __init__(self, trainer: Trainer, seconds: float) -> None:
        self._trainer, self._seconds = trainer, seconds
        self._start: tuple[int, float] | None = None
        self.steps_per_second = 0.0

    def should_stop(self) -> bool:
        step, now = self._trainer.step, time.monotonic()
        if self._start is None:
            self._start = (step, now) if step > 200 else None
            return False
        self.steps_per_second = (step - self._start[0]) / (now - self._start[1])
        return now - self._start[1] > self._seconds


def endless(spec: dict, **resources: str) -> dict:
    return spec | {"total_steps": 10**8, "evaluation": BRIEF_EVALUATION, "resources": resources}


def time_trainers(device: str, seconds: float) -> float:
    """Returns the speed of SAC on its default back end."""
    jobs = {"A2C, Pong": PIXELS, "PPO, Pong": PPO_PIXELS, "SAC, HalfCheetah": SAC_CHEETAH}
    for title, spec in jobs.items():
        for backend in ("eager", "auto"):
            with Trainer(endless(spec, device=device, backend=backend)) as trainer:
                trainer.train(watch := Stopwatch(trainer, seconds))
            print(f"{title}, {trainer.backend}: {watch.steps_per_second:,.0f} steps/s", flush=True)
    return watch.steps_per_second


def wait_for(job: rlyard.Job, condition) -> None:
    for _ in job.watch(timeout=120):
        if condition():
            return
    sys.exit(f"{job.id} is {job.state}: {job.error}")


def run_through_the_service(device: str) -> None:
    with local_service(slots=1) as client:
        for spec, is_killed in ((PIXELS, False), (PPO_PIXELS, False), (SAC_CHEETAH, True)):
            job = client.submit(endless(spec, device="auto"), checkpoints={"every_seconds": 2})
            wait_for(job, lambda job=job: job.step > 300 and job.checkpoints())
            if is_killed:
                for process in psutil.Process().children(recursive=True):
                    if process.name() == "rlyard-job":
                        os.kill(process.pid, signal.SIGKILL)
                step = job.step
                wait_for(job, lambda job=job, step=step: job.attempt == 2 and job.step > step)
            name = job.resolved["algorithm"]["name"]
            resume = f", resumed exactly: {job.resumed_exactly}" if is_killed else ""
            print(f"{name}: on {job.device}, {job.backend}{resume}")
            if job.cancel().device != device:
                sys.exit(f"It did not run on {device}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=15, help="Of each timed run.")
    arguments = parser.parse_args()
    speed = time_trainers(arguments.device, arguments.seconds)
    print(f"Target for SAC on an H100, {TARGET:,}: {'met' if speed > TARGET else 'MISSED'}")
    run_through_the_service(arguments.device)


if __name__ == "__main__":
    main()
