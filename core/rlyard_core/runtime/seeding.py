"""Independent random streams, all derived from the job's seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch

from rlyard_core.arrays import State


class Stream(IntEnum):
    WEIGHTS = 0
    LEARNER = 1
    ENVS = 2
    EVALUATION_ENVS = 3
    EVALUATION_ACTIONS = 4
    GLOBALS = 5


def seeds(seed: int, stream: Stream, *branch: int, count: int) -> list[int]:
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *branch))
    return [int(value) for value in sequence.generate_state(count)]


def generator(seed: int, stream: Stream, *branch: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *branch)))


def weight_generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seeds(seed, Stream.WEIGHTS, count=1)[0])


def seed_globals(seed: int, *branch: int) -> None:
    """rlyard draws nothing from the global generators, but many environments do."""
    [derived] = seeds(seed, Stream.GLOBALS, *branch, count=1)
    random.seed(derived)
    np.random.seed(derived)
    torch.manual_seed(derived)


@contextmanager
def own_globals(seed: int) -> Iterator[None]:
    """Within the block, the global generators follow `seed`. Afterwards they carry on unmoved."""
    before = global_states()
    seed_globals(seed, Stream.EVALUATION_ENVS, 0, 0)
    try:
        yield
    finally:
        restore_globals(before)


def global_states() -> State:
    version, words, spare = random.getstate()
    return {
        "python": [version, np.array(words, np.uint32), spare],
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state().numpy(),
    }


def restore_globals(saved: State) -> None:
    version, words, spare = saved["python"]
    random.setstate((version, tuple(words.tolist()), spare))
    np.random.set_state(saved["numpy"])
    torch.set_rng_state(torch.tensor(saved["torch"]))
