"""Fine-tuning on a changed task, against a fresh start. See docs/benchmarks.md.

The area is the mean of the evaluations after step 0. Both runs of a seed play the same episodes.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from rlyard_core import Observer, Trainer
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.budget import EVALUATIONS
from scoring import FIRST_SEED, print_head, print_row, spread

TOLERANCE = 0.02  # Of a fresh start's last score. Two runs that have converged differ by as much.

BATTERY, PENDULUM = {"id": "battery:Battery-v0"}, {"id": "Pendulum-v1"}
DEARER = {"kwargs": {"base": 200, "swing": 90, "year": 1}}
HEAVIER = {"kwargs": {"g": 13}}
RESCALED = {"wrappers": [{"name": "units:OtherUnits", "kwargs": {"scale": 100, "pay": 100}}]}


class Case(NamedTuple):
    algorithm: str
    env: dict
    change: dict
    origin_steps: int | None  # With None, it trains until it stops gaining.
    steps: int


CASES = {
    "battery-auto": Case("auto", BATTERY, DEARER, None, 200_000),
    "battery-ppo": Case("ppo", BATTERY, DEARER, 200_000, 60_000),
    "battery-sac": Case("sac", BATTERY, DEARER, 15_000, 10_000),
    "pendulum-gravity": Case("ppo", PENDULUM, HEAVIER, 200_000, 100_000),
    "pendulum-units": Case("ppo", PENDULUM, RESCALED, 200_000, 100_000),
}


class Curve(Observer):
    def __init__(self) -> None:
        self.scores: list[float] = []

    def on_metrics(self, step: int, values: dict[str, float]) -> None:
        if step and Metric.EVAL_RETURN_MEAN in values:
            self.scores.append(values[Metric.EVAL_RETURN_MEAN])


def trainer_for(case: Case, seed: int, start_from: Path | None = None, **settings) -> Trainer:
    spec = {"algorithm": case.algorithm, "seed": seed, "resources": {"cpus": 1}, **settings}
    return Trainer(spec, start_from=start_from, code=Path(__file__).parent)


def origins(case: Case, seed: int, folder: Path) -> tuple[Path, Path]:
    """A checkpoint of the unchanged task, and a folder with only its policy file."""
    budget = {"total_steps": case.origin_steps} if case.origin_steps else {}
    with trainer_for(case, seed, env=case.env, **budget) as trainer:
        trainer.train()
        trainer.save(whole := folder / "checkpoint")
    shutil.copy(whole / POLICY_FILE, folder)
    return whole, folder


def curve(case: Case, seed: int, start_from: Path | None) -> list[float]:
    settings = {
        "env": case.env | case.change,
        "total_steps": case.steps,
        "evaluation": {"every_steps": case.steps // EVALUATIONS},
    }
    with trainer_for(case, seed, start_from, **settings) as trainer:
        trainer.train(observer := Curve())
    return observer.scores


def compare(name: str, case: Case, seeds: int) -> bool:
    """Print a row for each way to start, and say whether none is behind a fresh start."""
    runs = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        with tempfile.TemporaryDirectory() as folder:
            starts = None, *origins(case, seed, Path(folder))
            runs.append([curve(case, seed + seeds, start) for start in starts])
    by_start = list(zip(*runs, strict=True))
    areas = [[mean(each) for each in curves] for curves in by_start]
    lasts = [[each[-1] for each in curves] for curves in by_start]
    least_last = mean(lasts[0]) - TOLERANCE * abs(mean(lasts[0]))
    met = []
    for start, area, last in zip(("Fresh", "Checkpoint", "Policy file"), areas, lasts, strict=True):
        met.append(mean(area) >= mean(areas[0]) and mean(last) >= least_last)
        print_row(name, start, spread(area), spread(last) + ("" if met[-1] else ", **missed**"))
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print_head("Task", "Start", "Area", "Last score")
    met = [compare(name, CASES[name], options.seeds) for name in options.only]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
