"""Scoring a job's policy on episodes that it has not seen, and printing a table of that."""

import tempfile
from statistics import mean, stdev

import rlyard

FIRST_SEED = 100  # The presets are tuned on lower ones.


def fresh_policy(job: rlyard.Job, checkpoint: str):
    with tempfile.TemporaryDirectory() as folder:
        return rlyard.load_policy(job.download_policy(folder, checkpoint=checkpoint), code=True)


def spread(values: list[float]) -> str:
    digits = 0 if abs(mean(values)) >= 100 else 1 if abs(mean(values)) >= 10 else 2
    deviation = f" ± {stdev(values):,.{digits}f}" if len(values) > 1 else ""
    return f"{mean(values):,.{digits}f}{deviation}"


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
