"""Independent random streams, all derived from the job's seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch

from rlyard_core.arrays import State

# Native simulators, such as SUMO, take a seed as a signed 32-bit int.
SEED_BITS = 31
VERSION_1_SEED_BITS = 32  # Of the evaluations behind files of format version 1.


class Stream(IntEnum):
    WEIGHTS = 0
    LEARNER = 1
    ENVS = 2
    EVALUATION_ENVS = 3
    EVALUATION_ACTIONS = 4
    GLOBALS = 5
    RANDOM_ACTIONS = 6
    RESTARTS = 7
    SCENARIO_ENVS = 8
    SCENARIO_ACTIONS = 9


def env_seeds(
    seed: int, stream: Stream, *branch: int, count: int, bits: int = SEED_BITS
) -> list[int]:
    """Seeds for `env.reset`."""
    return [word % 2**bits for word in _words(seed, stream, *branch, count=count)]


def consecutive_seeds(seed: int, stream: Stream, count: int) -> range:
    """No two are alike, and a batch that is given one counts on from it for its other copies."""
    [first] = env_seeds(seed, stream, count=1, bits=SEED_BITS - 1)
    return range(first, first + count)


def generator(seed: int, stream: Stream, *branch: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *branch)))


def weight_generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(_words(seed, Stream.WEIGHTS)[0])


def seed_globals(seed: int, *branch: int) -> None:
    """rlyard draws nothing from the global generators, but many environments do."""
    seed_restorable(seed, *branch)
    torch.manual_seed(torch.initial_seed())  # Also the generator of a GPU that is used only later.


def seed_restorable(seed: int, *branch: int) -> None:
    """Seed the global generators that `restore_globals` can put back, and no others."""
    [derived] = _words(seed, Stream.GLOBALS, *branch)
    random.seed(derived)
    np.random.seed(derived)
    torch.default_generator.manual_seed(derived)
    if _gpus_in_use():
        torch.cuda.manual_seed_all(derived)


@contextmanager
def own_globals(seed: int) -> Iterator[None]:
    """Within the block, the global generators follow `seed`. Afterwards they carry on unmoved."""
    before = global_states()
    seed_restorable(seed, Stream.EVALUATION_ENVS, 0, 0)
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
        "cuda": [torch.cuda.get_rng_state(gpu).numpy() for gpu in _gpus_in_use()],
    }


def restore_globals(saved: State) -> None:
    version, words, spare = saved["python"]
    random.setstate((version, tuple(words.tolist()), spare))
    np.random.set_state(saved["numpy"])
    torch.set_rng_state(torch.tensor(saved["torch"]))
    for gpu, state in zip(_gpus_in_use(), saved.get("cuda", []), strict=False):
        torch.cuda.set_rng_state(torch.tensor(state), gpu)


def _gpus_in_use() -> range:
    """Reading a generator's state would start CUDA in a job that has no use for it."""
    return range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)


def _words(seed: int, stream: Stream, *branch: int, count: int = 1) -> list[int]:
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *branch))
    return [int(value) for value in sequence.generate_state(count)]
